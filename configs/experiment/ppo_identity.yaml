# @package _global_
# PPO learns to echo one of ten numbers: a quick check that all is well.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: identity
  - override /tuned: null

total_steps: 50_000
