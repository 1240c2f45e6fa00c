# @package _global_
# ERWR on CartPole.
defaults:
  - override /algo: erwr
  - override /env: cartpole
  - override /tuned: null

n_epochs: 100
batch_size: 10_000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
