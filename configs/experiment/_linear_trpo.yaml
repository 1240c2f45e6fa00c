# @package _global_
# TRPO as garage's examples have it: with a linear baseline, and no overlay.
defaults:
  - override /algo: trpo
  - override /tuned: null

baseline:
  ridge: 1.0e-5  # makes TRPO take linear_feature, and leaves another algorithm its own choice
