# @package _global_
# PPO steers a point to a far goal, with a standard deviation that has its own network.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: point
  - override /baseline: linear_feature
  - override /tuned: null

n_epochs: 1500
batch_size: 1024
env:
  max_episode_length: 50
  kwargs: {goal: [3.0, 3.0], random_start: true}
policy:
  hidden_sizes: [64, 64]
  init_std: 20.0
  std_source: network
algo:
  entropy_coeff: 1.0e-6
