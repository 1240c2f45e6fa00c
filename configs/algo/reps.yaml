# @package _global_
# Relative entropy policy search: reweight the batch within a KL limit, and fit the policy to it.
defaults:
  - _self_
  - override /baseline: zero

algo:
  _target_: rlrun.parts.REPS
  discount: 0.99
  max_kl_step: 0.2  # the limit on the KL from the reweighted batch to the batch
  n_features: 128  # of the value function; keep well under batch_size
  dual_iterations: 50  # of L-BFGS, to find the weights
  dual_l2: 0.0  # a penalty on eta^2 + eta^-2, with eta in standard deviations of the reward
  lbfgs_iterations: 20  # to fit the policy to them
