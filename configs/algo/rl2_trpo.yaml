# @package _global_
# RL2 with TRPO: a recurrent policy learns to adapt, over trials of several episodes of one task.
defaults:
  - _trust_region@algo
  - _rl2
  - override /policy: gru
