# mlp, for discrete actions only.
defaults:
  - mlp
  - _self_

head: categorical
