# @package _global_
# TRPO with large steps on MountainCar.
defaults:
  - override /algo: trpo
  - override /env: mountain_car
  - override /tuned: null

n_epochs: 150
batch_size: 4000
env:
  max_episode_length: 200
policy:
  hidden_sizes: [32, 32]
algo:
  max_kl_step: 0.1
