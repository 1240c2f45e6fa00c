# @package _global_
# MAML (model-agnostic meta-learning) with TRPO as the outer update.
defaults:
  - _maml
  - _self_

algo:
  _target_: rlrun.parts.MamlTRPO
  max_kl_step: 0.01  # limit on the mean KL divergence of the adapted policies
  cg_iterations: 10  # conjugate-gradient iterations
  cg_damping: 0.1  # added to the diagonal of the Fisher matrix
  fisher_fraction: 0.2  # share of the tasks that estimates the Fisher matrix
  backtrack_ratio: 0.8  # factor by which each try of the line search shrinks the step
  max_backtracks: 15  # line-search tries before the old policy is kept; 0 skips the search
