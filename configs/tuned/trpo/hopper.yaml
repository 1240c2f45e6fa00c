# @package _global_
defaults:
  - trpo/plain
  - _self_

batch_size: 4096
sampler:
  n_envs: 16
baseline:
  activation: relu
  update_epochs: 10
algo:
  discount: 0.995  # at 0.99, a fast hop that ends in a fall looks better than one that lasts
  gae_lambda: 0.97
  entropy_coeff: 0.005
  max_kl_step: 0.04
  max_kl_step_schedule: linear
  fisher_fraction: 1.0
