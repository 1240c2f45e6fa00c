# @package _global_
batch_size: 4096
sampler:
  n_envs: 16
policy:
  init_std: 0.5  # at 1, noise costs more than staying upright pays
algo:
  gae_lambda: 0.7
  entropy_coeff: 0.005
  max_kl_step: 0.06
  max_kl_step_schedule: linear
  cg_iterations: 15
  fisher_fraction: 1.0
