# @package _global_
total_steps: 20_000
policy:
  hidden_sizes: [64, 64]
algo:
  discount: 0.98
  warmup_steps: 1000
  critic_hidden_sizes: [64, 64]
  lr: 2.0e-3
  lr_schedule: linear
