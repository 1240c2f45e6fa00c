# @package _global_
# garage's TRPO example for the DeepMind Control Suite. Add env.id= for another task.
defaults:
  - _linear_trpo
  - _self_
  - override /env: dm_control

env:
  max_episode_length: 100  # a tenth of the suite's own, so returns are at most 100
policy:
  hidden_sizes: [32, 32]
