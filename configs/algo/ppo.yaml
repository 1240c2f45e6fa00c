# @package _global_
# Proximal policy optimisation: several passes over each batch, with a clipped objective.
defaults:
  - _ppo
  - _searched
  - _self_

algo:
  lr: 1.0e-3
  lr_schedule: auto
  minibatch_size: 256
  target_kl: 0.04
  kl_backoff: true
baseline:
  lr_schedule: ${algo.lr_schedule}
