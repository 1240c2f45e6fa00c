# cnn, for discrete actions only.
defaults:
  - cnn
  - _self_

head: categorical
