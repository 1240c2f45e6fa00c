# @package _global_
batch_size: 4096
sampler:
  n_envs: 16
policy:
  init_std: 0.5
baseline:
  activation: relu
  layer_norm: false
  warmup_epochs: 0
algo:
  discount: 0.995  # at 0.99, some seeds settle on a fast gait that ends in a fall
  gae_lambda: 0.95
  entropy_coeff: 0.003
  lr: 7.0e-4
