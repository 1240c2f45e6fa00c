# @package _global_
# TD7: TD3 with learned embeddings, priorities and bounded targets. Continuous actions only.
defaults:
  - _off_policy
  - _noise@algo
  - _self_
  - override /policy: td7
  - override /baseline: zero

algo:
  _target_: rlrun.parts.TD7
  n_critics: 2  # how many critics there are
  critic_lr: null  # learning rate of the critics; null uses lr
  target_interval: 250  # updates between copies to the target networks
  policy_checkpoints: false  # evaluate the policy that played best, and update only between episodes
  replay: prioritized
  priority_exponent: 0.4
  priority_floor: 1.0
  importance_exponent: null
