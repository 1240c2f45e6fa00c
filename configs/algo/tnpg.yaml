# Truncated natural policy gradient: TRPO's step, with no line search.
defaults:
  - trpo
  - _self_

max_backtracks: 0
