# @package _global_
total_steps: 600_000
batch_size: 2000
policy:
  init_std: 0.3
algo:
  lr: 4.0e-3
  lr_schedule: linear
  # Once every episode lasts to the limit, the gradient is only noise, and must be free to shrink.
  center_adv: false
  max_grad_norm: null
