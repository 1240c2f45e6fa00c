# @package _global_
defaults:
  - ppo/plain
  - _self_

sampler:
  n_envs: 16
policy:
  init_std: 0.6
baseline:
  activation: relu
  lr_schedule: linear
  update_epochs: 10
algo:
  lr_schedule: linear
