# @package _global_
# VPG on CartPole, with large batches.
defaults:
  - override /algo: vpg
  - override /env: cartpole
  - override /tuned: null

n_epochs: 100
batch_size: 10_000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
algo:
  lr: 0.01
