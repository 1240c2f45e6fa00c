# The trust region.
defaults:
  - _policy_gradient
  - _self_

_target_: rlrun.parts.TRPO
gae_lambda: 0.98
max_kl_step: 0.01  # limit on the mean KL divergence from the old policy to the new
max_kl_step_schedule: constant  # constant; linear or cosine decay to zero over the budget; or auto
kl_constraint: hard  # hard: natural gradient and line search; soft: a KL penalty under L-BFGS

cg_iterations: 10  # conjugate-gradient iterations
cg_damping: 0.1  # added to the diagonal of the Fisher matrix
fisher_fraction: 0.2  # share of the batch that estimates the Fisher matrix
backtrack_ratio: 0.8  # factor by which each try of the line search shrinks the step
max_backtracks: 15  # line-search tries before the old policy is kept; 0 skips the search

lbfgs_iterations: 20  # with kl_constraint=soft: L-BFGS iterations for each penalty
penalty_tries: 10  # with kl_constraint=soft: penalties to try before the old policy is kept
