# @package _global_
# garage's TRPO example, which scripts/benchmark times. It is too short to learn much.
defaults:
  - _linear_trpo
  - _self_
  - override /env: swimmer

n_epochs: 40
batch_size: 4000
env:
  max_episode_length: 500
policy:
  hidden_sizes: [32, 32]
