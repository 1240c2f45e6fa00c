# @package _global_
# TD3 on HalfCheetah, with a small buffer and small minibatches.
defaults:
  - override /algo: td3
  - override /env: half_cheetah
  - override /tuned: null

env:
  max_episode_length: 1000
  normalize_obs: false
policy:
  activation: tanh
algo:
  critic_activation: tanh
  lr: 1.0e-3
  polyak: 0.995
  buffer_size: 50_000
  warmup_steps: 20_000
  cycle_steps: 50
  updates_per_step: 1.0
  minibatch_size: 32
  policy_delay: 2
  action_noise: 0.1
  target_noise: 0.2
  target_noise_clip: 0.5
