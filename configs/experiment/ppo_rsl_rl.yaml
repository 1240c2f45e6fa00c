# @package _global_
# PPO with rsl_rl's usual settings for legged robots. Give it an env, or it takes Pendulum.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: pendulum
  - override /tuned: null

n_epochs: 1500
batch_size: 1536  # 24 steps of each environment, however many there are
threads: 2
sampler:
  n_envs: 64
env:
  normalize_reward: false
policy:
  hidden_sizes: [512, 256, 128]
  activation: elu
algo:
  lr: 1.0e-3
  adaptive_lr_kl: 0.01
  max_grad_norm: 1.0
  entropy_coeff: 0.01
  update_epochs: 5
  n_minibatches: 4
baseline:
  hidden_sizes: [512, 256, 128]
  activation: elu
  clip_range: 0.2
  max_grad_norm: 1.0
  update_epochs: 5
  n_minibatches: 4
