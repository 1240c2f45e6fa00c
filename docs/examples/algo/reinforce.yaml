# @package _global_
# REINFORCE, with no baseline.
defaults:
  - override /baseline: zero

batch_size: 4000
algo:
  _target_: reinforce.Reinforce
  discount: 0.99
  lr: 0.01
