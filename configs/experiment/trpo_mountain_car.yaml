# @package _global_
# TRPO with large steps on MountainCar.
defaults:
  - _linear_trpo
  - _self_
  - override /env: mountain_car

n_epochs: 150
batch_size: 4000
env:
  max_episode_length: 200
policy:
  hidden_sizes: [32, 32]
algo:
  max_kl_step: 0.1
