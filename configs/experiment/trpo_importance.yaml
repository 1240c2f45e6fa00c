# @package _global_
# TRPO on InvertedPendulum, reusing the batch before.
defaults:
  - _linear_trpo
  - _self_
  - override /env: inverted_pendulum
  - override /sampler: importance

n_epochs: 200
batch_size: 4000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
sampler:
  look_back: 1
