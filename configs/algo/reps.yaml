# @package _global_
# Relative entropy policy search: reweight the batch within a KL limit, and fit the policy to it.
defaults:
  - _self_
  - override /baseline: zero

algo:
  _target_: rlrun.parts.REPS
  discount: 0.99  # discount factor, gamma
  max_kl_step: 0.2  # limit on the KL divergence from the reweighted batch to the batch
  n_features: 128  # random Fourier features of the value function; keep well under batch_size
  dual_iterations: 50  # L-BFGS iterations on the dual, which gives the weights
  dual_l2: 0.0  # weight of eta^2 + eta^-2, which holds the temperature eta near 1 reward std
  lbfgs_iterations: 20  # L-BFGS iterations that fit the policy to the weighted batch
