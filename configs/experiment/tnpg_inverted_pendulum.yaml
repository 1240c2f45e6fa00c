# @package _global_
# TNPG with strong damping on InvertedPendulum.
defaults:
  - override /algo: tnpg
  - override /env: inverted_pendulum
  - override /tuned: null

n_epochs: 10
batch_size: 10_000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
algo:
  cg_damping: 0.5
