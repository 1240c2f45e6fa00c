# @package _global_
# Twin delayed DDPG: off-policy, with a deterministic policy. Continuous actions only.
defaults:
  - _actor_critic
  - _noise@algo
  - _self_
  - override /baseline: zero

policy:
  init_std: 0.1  # only for evaluation with --stochastic
  learn_std: false
algo:
  _target_: rlrun.parts.TD3
  polyak: 0.995  # share of a target network that is kept at each soft update: 1 - tau
