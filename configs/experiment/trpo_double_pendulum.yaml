# @package _global_
# TRPO with a Gaussian MLP baseline on InvertedDoublePendulum.
defaults:
  - /tuned/trpo/plain
  - _self_
  - override /algo: trpo
  - override /env: inverted_double_pendulum
  - override /baseline: gaussian_mlp
  - override /tuned: null

n_epochs: 100
batch_size: 2048
env:
  max_episode_length: 100
policy:
  hidden_sizes: [64, 64]
baseline:
  hidden_sizes: [32, 32]
algo:
  gae_lambda: 0.98
