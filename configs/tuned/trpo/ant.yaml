# @package _global_
defaults:
  - trpo/plain
  - _self_

batch_size: 2048
sampler:
  n_envs: 16
policy:
  init_std: 0.35  # at 1, noise costs more than staying upright pays
algo:
  discount: 0.98
  gae_lambda: 0.8
  entropy_coeff: 0.005
  max_kl_step: 0.05
  max_kl_step_schedule: linear
  cg_damping: 2.0  # a batch this small estimates the Fisher matrix of 105 inputs poorly
  fisher_fraction: 1.0
