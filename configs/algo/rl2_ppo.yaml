# @package _global_
# RL2 with PPO: a recurrent policy learns to adapt, over trials of several episodes of one task.
defaults:
  - _ppo
  - _rl2
  - _self_
  - override /policy: gru

algo:
  update_epochs: 5
  n_minibatches: 4
  lr: 1.0e-3
