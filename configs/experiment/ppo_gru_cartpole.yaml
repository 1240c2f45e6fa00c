# @package _global_
# PPO with a GRU on CartPole.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: cartpole
  - override /policy: gru
  - override /baseline: linear_feature
  - override /tuned: null

n_epochs: 488
batch_size: 2048
env:
  max_episode_length: 100
policy:
  hidden_sizes: []
  memory_size: 32
algo:
  gae_lambda: 0.95
  clip_range: 0.2
  lr: 1.0e-3
  update_epochs: 10
