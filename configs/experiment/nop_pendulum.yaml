# @package _global_
# A random policy on Pendulum, with no learning.
defaults:
  - override /algo: nop
  - override /env: pendulum
  - override /tuned: null

n_epochs: 4
batch_size: 4000
env:
  max_episode_length: 100
