# @package _global_
# OpenAI Baselines' A2C settings for Atari. Add env.id= for another game than Pong.
# Unlike there, actions are sticky, and losing a life does not end an episode.
defaults:
  - override /algo: a2c
  - override /env: atari
  - override /tuned: null

total_steps: 10_000_000
batch_size: 80
sampler:
  n_envs: 16
algo:
  entropy_coeff: 0.01
baseline:
  value_coeff: 1.0  # Baselines' 0.5 weighs the whole squared error, and this weighs half
