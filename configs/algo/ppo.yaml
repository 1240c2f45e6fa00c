# @package _global_
# Proximal policy optimisation: several passes over each batch, with a clipped objective.
defaults:
  - _policy_gradient@algo
  - _updater@algo
  - _self_
  - override /baseline: mlp

batch_size: 2048
env:
  normalize_reward: true
algo:
  _target_: rlrun.parts.PPO
  update_epochs: 10
  minibatch_size: 128
  clip_range: 0.2  # clip the probability ratio to 1 plus or minus this
  clip_range_schedule: constant  # constant, or linear or cosine decay to zero over the budget
