# @package _global_
# Twin delayed DDPG: off-policy, with a deterministic policy. Continuous actions only.
defaults:
  - _off_policy
  - _self_
  - override /baseline: zero

policy:
  init_std: 0.1  # only for evaluation with --stochastic
  learn_std: false
algo:
  _target_: rlrun.parts.TD3
  policy_delay: 2  # critic updates for each one of the policy and the targets
  action_noise: 0.1  # the standard deviation of exploration; the bounds are at -1 and 1
  target_noise: 0.2  # that of the noise on a target's action
  target_noise_clip: 0.5  # which is clipped to plus or minus this
