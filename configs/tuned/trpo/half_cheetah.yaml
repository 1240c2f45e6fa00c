# @package _global_
defaults:
  - trpo/plain
  - _self_

batch_size: 4096
sampler:
  n_envs: 16
policy:
  init_std: 0.5
baseline:
  activation: relu
  update_epochs: 10
algo:
  gae_lambda: 0.9
  entropy_coeff: 0.005
  max_kl_step: 0.05
  max_kl_step_schedule: linear
  fisher_fraction: 1.0
