# @package _global_
# Generative adversarial imitation with PPO in place of TRPO. Needs algo.expert.
defaults:
  - _ppo
  - _expert@algo
  - _adversarial@algo
  - _self_
  - override /baseline: gaussian_mlp  # which suits rewards that are not normalised

env:
  normalize_reward: false  # which would clip what an absorbing state pays
algo:
  _target_: rlrun.parts.GailPPO
