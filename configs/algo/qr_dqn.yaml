# @package _global_
# Quantile regression DQN: it predicts quantiles of the return.
defaults:
  - dqn
  - _self_

algo:
  values: quantiles
