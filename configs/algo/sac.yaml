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
  temperature: 0.1  # entropy weight alpha, or its initial value if it is learned
  learn_temperature: true  # adjust the temperature towards target_entropy
  target_entropy: null  # entropy that a learned temperature aims for; null is -dim(action)
