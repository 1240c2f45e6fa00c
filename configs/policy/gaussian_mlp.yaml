# mlp, for continuous actions only.
defaults:
  - mlp
  - _self_

head: gaussian
