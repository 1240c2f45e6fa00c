# @package _global_
# TRPO on InvertedPendulum, reusing the batch before.
defaults:
  - override /algo: trpo
  - override /env: inverted_pendulum
  - override /sampler: importance
  - override /tuned: null

n_epochs: 200
batch_size: 4000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
sampler:
  look_back: 1
