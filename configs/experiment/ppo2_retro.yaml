# @package _global_
# OpenAI Baselines' PPO settings for console games. Add policy=impala for the larger network.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: retro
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
  entropy_coeff: 0.01
  update_epochs: 4
  n_minibatches: 4
baseline:
  clip_range: 0.1
