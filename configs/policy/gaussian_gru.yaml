# gru, for continuous actions only.
defaults:
  - gru
  - _self_

head: gaussian
