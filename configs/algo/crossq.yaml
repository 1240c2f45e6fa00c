# @package _global_
# CrossQ: SAC with batch normalisation in place of target networks. Continuous actions only.
defaults:
  - _soft
  - _self_
  - override /baseline: zero

policy:
  batch_norm: true
algo:
  _target_: rlrun.parts.CrossQ
  policy_delay: 3  # critic updates per update of the policy
  lr: 1.0e-3
  optimizer_kwargs: {betas: [0.5, 0.999]}
