# @package _global_
# garage's TRPO example on FetchPush. The reward is sparse, and it is too short to learn much.
defaults:
  - _linear_trpo
  - _self_
  - override /env: fetch

n_epochs: 40
batch_size: 4000
env:
  id: FetchPush-v4
  observation_keys: [observation, desired_goal]
  max_episode_length: 500
policy:
  hidden_sizes: [32, 32]
