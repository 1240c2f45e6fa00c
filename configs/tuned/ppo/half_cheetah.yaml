# @package _global_
defaults:
  - ppo/plain
  - _self_

sampler:
  n_envs: 16
policy:
  init_std: 0.4
baseline:
  activation: relu
  lr_schedule: linear
  update_epochs: 10
algo:
  gae_lambda: 0.9
  entropy_coeff: 0.005
  lr: 5.0e-4
  lr_schedule: linear
