# @package _global_
# For any environment: raw rewards, and the paper's critics and learning rate.
env:
  normalize_reward: false
algo:
  lr: 3.0e-4
  critic_layer_norm: false
  temperature: 0.1
