# @package _global_
# garage's NPO: gradient ascent on the vanilla, surrogate or clipped objective.
defaults:
  - _policy_gradient@algo
  - _updater@algo
  - _clipped@algo
  - _self_

algo:
  _target_: rlrun.parts.NPO
  pg_loss: surrogate  # the objective: vanilla, surrogate or surrogate_clip
  lr: 1.0e-3
  update_epochs: 4
  n_minibatches: 2
