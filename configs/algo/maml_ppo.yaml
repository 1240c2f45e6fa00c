# @package _global_
# Model-agnostic meta-learning, with PPO's passes on the weights that every task starts from.
defaults:
  - maml_vpg
  - _self_

algo:
  _target_: rlrun.parts.MamlPPO
  update_epochs: 5
  clip_range: 0.2  # how far from 1 an adapted policy's probability ratio is worth pushing
