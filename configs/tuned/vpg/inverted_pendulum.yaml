# @package _global_
total_steps: 1_000_000
batch_size: 2000
policy:
  init_std: 0.3
algo:
  discount: 0.995  # the cart drifts off the track slowly
  lr: 4.0e-3
  lr_schedule: linear
  # Once every episode lasts to the limit, the gradient is only noise, and must be free to shrink.
  center_adv: false
  max_grad_norm: null
