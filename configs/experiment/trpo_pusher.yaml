# @package _global_
# TRPO on Pusher, from very wide exploration.
defaults:
  - override /algo: trpo
  - override /env: pusher
  - override /tuned: null

n_epochs: 200
batch_size: 12_500
env:
  max_episode_length: 100
  action_scale: null
policy:
  hidden_sizes: [32, 32]
  init_std: 10.0
