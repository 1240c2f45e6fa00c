# @package _global_
# Soft actor-critic: off-policy, with a reward for entropy. Continuous actions only.
defaults:
  - _off_policy
  - _self_
  - override /baseline: zero

policy:
  std_source: shared
  max_std: 7.4  # e^2
algo:
  _target_: rlrun.parts.SAC
  temperature: 0.1  # the weight of the entropy, or where it starts
  learn_temperature: true
  target_entropy: null  # what a learned temperature aims for; null is -1 for each action value
