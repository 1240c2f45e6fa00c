# @package _global_
defaults:
  - ppo/plain
  - _self_

batch_size: 4096
algo:
  discount: 0.9999  # a good stroke pays off hundreds of steps later; 0.99 stalls near 40
  gae_lambda: 0.99
  lr: 1.0e-3
  lr_schedule: linear
  minibatch_size: 256
