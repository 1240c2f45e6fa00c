# @package _global_
# TRPO as garage's examples have it: with a linear baseline, and no overlay.
defaults:
  - /tuned/trpo/plain
  - _self_
  - override /algo: trpo
  - override /baseline: linear_feature
  - override /tuned: null
