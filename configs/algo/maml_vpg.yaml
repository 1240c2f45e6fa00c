# @package _global_
# MAML (model-agnostic meta-learning) with one gradient step as the outer update.
defaults:
  - _maml
  - _self_

algo:
  _target_: rlrun.parts.MamlVPG
  optimizer: adam  # adam, or another torch optimiser such as adamw, rmsprop or sgd
  optimizer_kwargs: {}  # arguments of the optimiser, such as eps or weight_decay
  lr: 1.0e-3  # learning rate of the outer update
  lr_schedule: constant  # constant, or linear or cosine decay to zero over the budget
  max_grad_norm: 0.5  # clip the gradient to this norm; null for no clipping
  update_epochs: 1  # passes over each epoch's tasks
  minibatch_size: null  # post-adaptation steps per minibatch of whole tasks; clears n_minibatches
  n_minibatches: 1  # minibatches per pass; clears minibatch_size
