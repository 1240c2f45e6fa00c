# Truncated natural policy gradient: TRPO's step, with no line search.
defaults:
  - _trust_region
  - _self_

max_backtracks: 0
