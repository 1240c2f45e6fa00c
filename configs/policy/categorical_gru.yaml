# gru, for discrete actions only.
defaults:
  - gru
  - _self_

head: categorical
