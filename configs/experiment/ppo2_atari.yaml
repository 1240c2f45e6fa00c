# @package _global_
# OpenAI Baselines' PPO settings for Atari. Add env.id= for another game than Pong.
# Unlike there, actions are sticky, losing a life does not end an episode, and the value's clip
# range stays constant.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: atari
  - override /tuned: null

total_steps: 10_000_000
batch_size: 1024
sampler:
  n_envs: 8
algo:
  lr: 2.5e-4
  lr_schedule: linear
  optimizer_kwargs: {eps: 1.0e-5}
  clip_range: 0.1
  clip_range_schedule: linear
  entropy_coeff: 0.01
  update_epochs: 4
  n_minibatches: 4
baseline:
  clip_range: 0.1
