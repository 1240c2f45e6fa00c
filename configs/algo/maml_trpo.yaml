# @package _global_
# Model-agnostic meta-learning, with TRPO's step on the weights that every task starts from.
defaults:
  - _maml
  - _self_

algo:
  _target_: rlrun.parts.MamlTRPO
  max_kl_step: 0.01  # the limit on the mean KL of the adapted policies
  cg_iterations: 10  # of conjugate gradient
  cg_damping: 0.1  # added to the Fisher matrix's diagonal
  fisher_fraction: 0.2  # the share of the tasks that estimates that matrix
  backtrack_ratio: 0.8  # shrinks the step at each try of the line search
  max_backtracks: 15  # tries, before the old policy is kept; 0 takes the step untested
