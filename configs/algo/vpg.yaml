# @package _global_
# Vanilla policy gradient: one gradient step on each batch.
defaults:
  - _policy_gradient@algo
  - _updater@algo
  - _self_

algo:
  _target_: rlrun.parts.VPG
  lr: 3.0e-3
  gae_lambda: 0.97
