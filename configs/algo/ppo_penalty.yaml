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
  penalty: 1.0  # initial weight of the KL penalty
  penalty_kl: 0.01  # the KL per epoch that the penalty adapts towards
  penalty_tolerance: 1.5  # adapt once the KL misses penalty_kl by more than this factor
  penalty_factor: 2.0  # multiply or divide the penalty by this; 1 keeps it fixed
