# @package _global_
defaults:
  - trpo/plain
  - _self_

total_steps: 300_000
