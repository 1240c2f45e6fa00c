# lstm, for discrete actions only.
defaults:
  - lstm
  - _self_

head: categorical
