# @package _global_
# Deep Q-learning: off-policy, for one discrete choice.
defaults:
  - _off_policy
  - _wide_policy
  - _self_
  - override /baseline: zero

total_steps: 200_000
batch_size: 1000
env:
  normalize_reward: true
policy:
  learn_std: false
  output_gain: 1.0
algo:
  _target_: rlrun.parts.DQN
  double: true  # the trained network picks the next action, and the target network values it
  dueling: false  # predict a state's value, and each action's advantage
  noisy: false  # explore through learned noise in the last two layers
  values: mean  # what is predicted of a return: its mean, its quantiles, or categorical as in C51
  n_atoms: 25  # how many quantiles or categories
  value_range: [-10.0, 10.0]  # with values=categorical: the least and the greatest return
  target_interval: 250  # updates between copies to the target network
  final_epsilon: 0.05  # share of random actions, once it has fallen from 1
  exploration_fraction: 0.1  # share of the budget over which it falls
  random_repeat: 5.0  # mean number of steps for which a random action is held, within a cycle
  n_step: 3
  warmup_steps: 1000
  cycle_steps: 16
  updates_per_step: 0.25
  minibatch_size: 128
  lr: 1.0e-3
  lr_schedule: linear
  max_grad_norm: 10.0
