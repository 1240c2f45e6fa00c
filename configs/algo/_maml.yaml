# @package _global_
# What every kind of MAML has.
batch_size: null
batch_episodes: 10  # for each task, in each round
total_steps: 10_000_000
policy:
  output_gain: 1.0  # or the first inner steps would hardly reach the hidden layers
sampler:
  n_envs: 20  # the tasks of an epoch: each environment plays one
algo:
  inner_lr: 0.1  # the size of a step that adapts to a task
  inner_steps: 1  # each on a new batch, in training and in evaluation
  inner_loss: surrogate  # the probability ratio; or vanilla, the log-probability
  discount: 0.99
  gae_lambda: 1.0  # 1 gives whole returns; less leans more on the baseline
  center_adv: true  # standardise each task's advantages
  entropy_coeff: 0.0  # of the adapted policies, in the outer objective
