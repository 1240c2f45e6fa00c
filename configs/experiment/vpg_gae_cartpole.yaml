# @package _global_
# VPG with GAE and an MLP baseline on CartPole, with small batches.
defaults:
  - override /algo: vpg
  - override /env: cartpole
  - override /baseline: mlp
  - override /tuned: null

n_epochs: 500
batch_size: 500
env:
  max_episode_length: 250
sampler:
  n_envs: 4
baseline:
  update_epochs: 20
algo:
  lr: 1.0e-3
  discount: 0.98
  gae_lambda: 0.96
