# @package _global_
# No learning: only collect and log, at random, or with policy=mlp init_from=DIR.
defaults:
  - _self_
  - override /policy: random
  - override /baseline: zero

total_steps: 100_000
algo:
  _target_: rlrun.parts.NOP
