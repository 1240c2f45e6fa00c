# @package _global_
# Model-agnostic meta-learning, with one gradient step on the weights that every task starts from.
defaults:
  - _maml
  - _self_

algo:
  _target_: rlrun.parts.MamlVPG
  optimizer: adam  # or another of torch's, such as adamw, rmsprop or sgd
  optimizer_kwargs: {}  # as in algo.optimizer_kwargs.eps=1e-5
  lr: 1.0e-3
  lr_schedule: constant  # or linear or cosine, down to zero
  max_grad_norm: 0.5
  update_epochs: 1  # passes over each epoch's tasks
  minibatch_size: null  # in steps after adaptation; a minibatch holds whole tasks
  n_minibatches: 1  # or their number; setting either clears the other
