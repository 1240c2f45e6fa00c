# @package _global_
# PPO with constant, small steps, on which RL2 and GAIL build.
defaults:
  - _policy_gradient@algo
  - _updater@algo
  - _clipped@algo
  - _self_
  - override /baseline: mlp

batch_size: 2048
env:
  normalize_reward: true
algo:
  _target_: rlrun.parts.PPO
  update_epochs: 10
  minibatch_size: 128
