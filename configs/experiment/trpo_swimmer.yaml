# @package _global_
# garage's TRPO example, and speed job T. It is too short to learn much.
defaults:
  - override /algo: trpo
  - override /env: swimmer
  - override /tuned: null

n_epochs: 40
batch_size: 4000
env:
  max_episode_length: 500
policy:
  hidden_sizes: [32, 32]
