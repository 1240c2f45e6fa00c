# @package _global_
# PPO learns a controller and the length of a bar together. The best bar is 0.102 long.
# policy.learn_hardware=false freezes the bar.
# The original starts every standard deviation at its action's whole range. Ours are smaller, since the
# clipping of wide draws makes the bars that are tried longer than the one that is learned.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: mass_spring
  - override /baseline: linear_feature  # with an MLP, the bar often stalls at 0.2
  - override /tuned: null

total_steps: 2_500_000
batch_size: 4000
sampler:
  n_envs: 40
algo:
  bootstrap_time_limit: true
  gae_lambda: 0.9
  lr: 0.01
  lr_schedule: linear
  update_epochs: 5
  minibatch_size: 500
