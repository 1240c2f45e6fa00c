# What every algorithm that takes TRPO's step has.
defaults:
  - _policy_gradient
  - _self_

_target_: rlrun.parts.TRPO
gae_lambda: 0.98
max_kl_step: 0.01  # the limit on the mean KL from the old policy to the new
max_kl_step_schedule: constant  # or linear or cosine, down to zero
kl_constraint: hard  # a natural gradient and a line search; or soft, a penalty under L-BFGS

cg_iterations: 10  # of conjugate gradient
cg_damping: 0.1  # added to the Fisher matrix's diagonal
fisher_fraction: 0.2  # the share of the batch that estimates that matrix
backtrack_ratio: 0.8  # shrinks the step at each try of the line search
max_backtracks: 15  # tries, before the old policy is kept; 0 takes the step untested

lbfgs_iterations: 20  # for each penalty that the soft constraint tries
penalty_tries: 10  # before the old policy is kept
