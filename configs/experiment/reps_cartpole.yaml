# @package _global_
# REPS on CartPole.
defaults:
  - override /algo: reps
  - override /env: cartpole
  - override /tuned: null

n_epochs: 100
batch_size: 4000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
