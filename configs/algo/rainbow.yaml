# @package _global_
# Rainbow: DQN with all its additions. Quantiles stand for C51, since they need no range of returns.
defaults:
  - dqn
  - _self_

algo:
  dueling: true
  noisy: true
  values: quantiles
  replay: prioritized
  final_epsilon: 0.0
  exploration_fraction: 0.0
