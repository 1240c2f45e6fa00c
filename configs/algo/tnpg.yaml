# Truncated natural policy gradient: TRPO's first step, taken whole or not at all.
defaults:
  - trpo
  - _self_

max_backtracks: 1
