# @package _global_
# MAML (model-agnostic meta-learning) with PPO's clipped objective as the outer update.
defaults:
  - maml_vpg
  - _self_

algo:
  _target_: rlrun.parts.MamlPPO
  update_epochs: 5
  clip_range: 0.2  # clip the probability ratio to 1 plus or minus this
