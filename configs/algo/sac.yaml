# @package _global_
# Soft actor-critic: off-policy, with a reward for entropy. Continuous actions only.
defaults:
  - _soft
  - _self_
  - override /baseline: zero

algo:
  _target_: rlrun.parts.SAC
  polyak: 0.995  # share of a target network that is kept at each soft update: 1 - tau
  lr: 1.0e-3
  critic_layer_norm: true
