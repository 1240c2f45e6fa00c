# lstm, for continuous actions only.
defaults:
  - lstm
  - _self_

head: gaussian
