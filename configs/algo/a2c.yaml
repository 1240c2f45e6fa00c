# @package _global_
# Advantage actor-critic: one RMSprop step after every few steps of many environments.
defaults:
  - _policy_gradient@algo
  - _updater@algo
  - _self_
  - override /baseline: mlp

batch_size: 80
log:
  every: 50
env:
  normalize_reward: true
sampler:
  n_envs: 16
algo:
  _target_: rlrun.parts.VPG
  gae_lambda: 1.0
  center_adv: false
  optimizer: rmsprop
  optimizer_kwargs: {eps: 1.0e-5}
  lr: 7.0e-4
  lr_schedule: linear
baseline:
  update_epochs: 1
  n_minibatches: 1
