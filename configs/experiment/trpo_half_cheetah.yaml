# @package _global_
# TRPO on HalfCheetah, to sweep: -m algo.max_kl_step=0.01,0.05,0.1 seed=0,1,2
defaults:
  - _linear_trpo
  - _self_
  - override /env: half_cheetah

n_epochs: 40
batch_size: 4000
env:
  max_episode_length: 100
policy:
  hidden_sizes: [32, 32]
