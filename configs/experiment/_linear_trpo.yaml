# @package _global_
# TRPO as garage's examples have it: a linear baseline, on raw rewards.
defaults:
  - override /algo: trpo
  - override /baseline: linear_feature
  - override /tuned: null

env:
  normalize_reward: false
