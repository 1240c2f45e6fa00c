# @package _global_
# SAC at a fixed temperature on Pendulum, with a small buffer.
defaults:
  - /tuned/sac/plain
  - _self_
  - override /algo: sac
  - override /env: pendulum
  - override /tuned: null

total_steps: 100_000
env:
  max_episode_length: 200
  normalize_obs: false
policy:
  activation: tanh
algo:
  critic_activation: tanh
  lr: 1.0e-3
  polyak: 0.995
  buffer_size: 5000
  warmup_steps: 4000
  cycle_steps: 50
  updates_per_step: 1.0
  minibatch_size: 32
  temperature: 0.2
  learn_temperature: false
