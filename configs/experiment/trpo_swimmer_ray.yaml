# @package _global_
# garage's TRPO example with its Ray sampler. It is too short to learn much.
defaults:
  - trpo_swimmer
  - override /sampler: ray
