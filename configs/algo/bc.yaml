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
  loss: log_prob  # log_prob maximises likelihood; mse is the squared error of a sampled action

  optimizer: adam  # adam, or another torch optimiser such as adamw, rmsprop or sgd
  optimizer_kwargs: {}  # arguments of the optimiser, such as eps or weight_decay
  lr: 3.0e-3  # learning rate
  lr_schedule: linear  # constant, or linear or cosine decay to zero over the budget
  max_grad_norm: 10.0  # clip the gradient to this norm; null for no clipping
  update_epochs: 1  # passes over all the demonstrations per epoch
  minibatch_size: 64  # steps per minibatch; clears n_minibatches
  n_minibatches: null  # minibatches per pass; clears minibatch_size
