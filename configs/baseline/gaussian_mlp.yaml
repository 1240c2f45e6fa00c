# A value network fitted by likelihood to standardised returns, so their scale does not matter.
defaults:
  - mlp
  - _self_

_target_: rlrun.parts.GaussianMlpBaseline
