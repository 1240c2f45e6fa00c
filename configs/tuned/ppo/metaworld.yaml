# @package _global_
# For reach. The other tasks need a far larger budget.
defaults:
  - ppo/plain
  - _self_

total_steps: 200_000
batch_size: 2500
sampler:
  n_envs: 25  # so that a batch has many goals
algo:
  discount: 0.95  # the goal is about 25 steps away
  gae_lambda: 0.9
  minibatch_size: 250
  lr: 1.0e-3
  lr_schedule: linear
