# @package _global_
# Truncated quantile critics: SAC whose critics predict quantiles. Continuous actions only.
defaults:
  - sac
  - _self_

algo:
  _target_: rlrun.parts.TQC
  n_quantiles: 25  # that each critic predicts
  dropped_quantiles: 2  # highest ones left out of the targets, for each critic; more is more wary
