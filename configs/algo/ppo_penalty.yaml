# @package _global_
# PPO with an adaptive KL penalty in place of clipping.
defaults:
  - _policy_gradient@algo
  - _updater@algo
  - _self_
  - override /baseline: mlp

batch_size: 2048
env:
  normalize_reward: true
algo:
  _target_: rlrun.parts.PPOPenalty
  update_epochs: 10
  minibatch_size: 128
  penalty: 1.0  # on the KL, at the start
  penalty_kl: 0.01  # the KL of an epoch that the penalty adapts to hold
  penalty_tolerance: 1.5  # how far from that, as a factor, before it adapts
  penalty_factor: 2.0  # and by how much; 1 keeps it fixed
