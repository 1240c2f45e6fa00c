# @package _global_
defaults:
  - ppo/plain
  - _self_

sampler:
  n_envs: 16
baseline:
  activation: relu
  lr_schedule: linear
  update_epochs: 10
algo:
  discount: 0.995  # at 0.99, a fast hop that ends in a fall looks better than one that lasts
  entropy_coeff: 0.003
  lr_schedule: linear
