# @package _global_
# garage's NPO: gradient ascent on the vanilla, surrogate or clipped objective.
defaults:
  - _policy_gradient@algo
  - _updater@algo
  - _self_

algo:
  _target_: rlrun.parts.NPO
  pg_loss: surrogate  # or vanilla or surrogate_clip
  lr: 1.0e-3
  update_epochs: 4
  n_minibatches: 2
  clip_range: 0.2  # for surrogate_clip
  clip_range_schedule: constant  # or linear or cosine, down to zero
