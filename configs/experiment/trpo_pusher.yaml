# @package _global_
# TRPO on Pusher, from very wide exploration.
defaults:
  - _linear_trpo
  - _self_
  - override /env: pusher

n_epochs: 200
batch_size: 12_500
env:
  max_episode_length: 100
  action_scale: null
policy:
  hidden_sizes: [32, 32]
  init_std: 10.0
