# @package _global_
batch_size: 4096
sampler:
  n_envs: 16
baseline:
  activation: relu
algo:
  gae_lambda: 0.95
  cg_damping: 0.3
