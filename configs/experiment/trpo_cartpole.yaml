# @package _global_
# TRPO on CartPole, for 100 steps an episode.
defaults:
  - _linear_trpo
  - _self_
  - override /env: cartpole

n_epochs: 100
batch_size: 4000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
