# @package _global_
# What every algorithm that learns from a replay buffer has.
batch_size: 500
sampler:
  n_envs: 1
policy:
  hidden_sizes: [256, 256]
  activation: relu
  init: torch
  squash: true
algo:
  discount: 0.99
  n_step: 1  # rewards in a target, before it bootstraps
  buffer_size: 1_000_000  # observations kept
  warmup_steps: 5000  # of random actions, before any update
  cycle_steps: 1  # collected between updates; at least one for each environment
  updates_per_step: 1.0  # any ratio, such as 0.25 or 20
  minibatch_size: 256
  polyak: 0.995  # the share of a target network that stays, each time it moves

  critic_hidden_sizes: [256, 256]
  critic_activation: relu

  optimizer: adam  # or another of torch's, such as adamw, rmsprop or sgd
  optimizer_kwargs: {}
  lr: 3.0e-4
  critic_lr: null  # null takes lr
  lr_schedule: constant  # or linear or cosine, down to zero
  max_grad_norm: null
