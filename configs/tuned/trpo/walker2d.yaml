# @package _global_
batch_size: 4096
sampler:
  n_envs: 16
policy:
  init_std: 0.58
baseline:
  activation: relu
  layer_norm: false
  warmup_epochs: 0
algo:
  gae_lambda: 0.95
  cg_damping: 0.3
