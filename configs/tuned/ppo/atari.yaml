# @package _global_
# The settings of OpenAI Baselines, with a constant clip range and no value clipping.
defaults:
  - ppo/plain
  - _self_

total_steps: 10_000_000
batch_size: 1024
algo:
  lr: 2.5e-4
  lr_schedule: linear
  optimizer_kwargs: {eps: 1.0e-5}
  clip_range: 0.1
  entropy_coeff: 0.01
  update_epochs: 4
  minibatch_size: 256
