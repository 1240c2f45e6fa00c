# Episodic reward-weighted regression: the policy imitates its own better actions.
defaults:
  - _policy_gradient
  - _self_

_target_: rlrun.parts.ERWR
positive_adv: true
lbfgs_iterations: 20  # L-BFGS iterations of the weighted regression
