# @package _global_
# MAML learns to find a new goal in the plane with one gradient step.
defaults:
  - override /algo: maml_trpo
  - override /env: point
  - override /tuned: maml_trpo/point

eval:
  every: 10
  episodes: 20  # each on a test task of its own
