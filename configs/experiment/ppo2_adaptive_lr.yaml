# @package _global_
# As ppo2_mujoco, with large batches and a learning rate that holds a target KL.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: hopper
  - override /tuned: null

total_steps: 1_000_000
batch_size: 16_384
sampler:
  n_envs: 32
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
  adaptive_lr_kl: 0.012
  optimizer_kwargs: {eps: 1.0e-5}
  max_grad_norm: 0.5
  update_epochs: 15
  n_minibatches: 4
baseline:
  clip_range: 0.2
  lr: 3.0e-4
  optimizer_kwargs: {eps: 1.0e-5}
  max_grad_norm: 0.5
  update_epochs: 15
  n_minibatches: 4
