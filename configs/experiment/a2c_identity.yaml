# @package _global_
# A2C learns to echo one of ten numbers: a quick check that all is well.
defaults:
  - override /algo: a2c
  - override /env: identity
  - override /tuned: null

total_steps: 50_000
