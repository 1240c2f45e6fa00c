# @package _global_
# Trust region policy optimisation: the largest natural-gradient step within a KL limit.
defaults:
  - _trust_region@algo
  - _value_network
  - _searched
  - _self_

algo:
  max_kl_step: 0.05
  max_kl_step_schedule: auto
  cg_damping: 1.0  # with less, steps follow the noise of a small batch; with more, they stall
  fisher_fraction: 1.0
baseline:
  lr_schedule: ${algo.max_kl_step_schedule}
