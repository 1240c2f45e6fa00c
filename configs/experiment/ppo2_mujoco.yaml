# @package _global_
# OpenAI Baselines' PPO settings for MuJoCo. Add env= for another task than Hopper.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: hopper
  - override /tuned: null

total_steps: 1_000_000
batch_size: 2048
sampler:
  n_envs: 8
env:
  action_scale: null
  normalize_obs: true
  normalize_reward: true
policy:
  hidden_sizes: [64, 64]
algo:
  gae_lambda: 0.95
  clip_range: 0.2
  lr: 3.0e-4
  optimizer_kwargs: {eps: 1.0e-5}
  max_grad_norm: 0.5
  update_epochs: 10
  n_minibatches: 32
baseline:
  clip_range: 0.2
  lr: 3.0e-4
  optimizer_kwargs: {eps: 1.0e-5}
  max_grad_norm: 0.5
  update_epochs: 10
  n_minibatches: 32
