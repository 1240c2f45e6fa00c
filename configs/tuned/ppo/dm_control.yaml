# @package _global_
total_steps: 600_000
batch_size: 4000
algo:
  minibatch_size: 250
  lr: 1.0e-3
  lr_schedule: linear
