# @package _global_
# Behaviour cloning: supervised learning of an expert's actions. Needs algo.expert.
defaults:
  - _expert@algo
  - _self_
  - override /baseline: zero

n_epochs: 50
batch_size: 2000  # steps that the clone plays in each epoch, only to show its return
algo:
  _target_: rlrun.parts.BC
  loss: log_prob  # or mse, the squared error of a drawn action

  optimizer: adam  # or another of torch's, such as adamw, rmsprop or sgd
  optimizer_kwargs: {}  # as in algo.optimizer_kwargs.weight_decay=1e-4
  lr: 3.0e-3
  lr_schedule: linear  # or constant or cosine
  max_grad_norm: 10.0
  update_epochs: 1  # passes over all the demonstrations, in each epoch
  minibatch_size: 64  # steps in a minibatch
  n_minibatches: null  # or their number; setting either clears the other
