# @package _global_
# Generative adversarial imitation: TRPO on a discriminator's reward. Needs algo.expert.
defaults:
  - _trust_region@algo
  - _expert@algo
  - _adversarial@algo
  - _self_
  - override /baseline: gaussian_mlp  # a linear one would take the time limit for an ending

algo:
  _target_: rlrun.parts.GAIL
