# @package _global_
# The robot of docs/robots.md.
total_steps: 1_000_000
sampler:
  n_envs: 256
policy:
  init_std: 0.3
env:
  id: quadruped:Quadruped
  observation_keys: [sensors]
  critic_keys: [sensors, hidden]
