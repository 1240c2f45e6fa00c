# @package _global_
defaults:
  - ppo/plain
  - _self_

total_steps: 100_000
batch_size: 1024
algo:
  update_epochs: 4
  minibatch_size: 256
  lr: 1.0e-3
  lr_schedule: linear
