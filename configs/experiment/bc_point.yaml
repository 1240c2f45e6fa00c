# @package _global_
# Behaviour cloning of a scripted expert that steers a point to its goal. Also try algo.loss=mse.
# garage's expert plays anew in every epoch. This one plays once, for the same 1,000 steps.
defaults:
  - override /algo: bc
  - override /env: point
  - override /tuned: null

n_epochs: 100
batch_size: 1000
env:
  max_episode_length: 200
  kwargs: {goal: [1.0, 1.0]}
policy:
  hidden_sizes: [8, 8]
algo:
  expert: rlrun.experts:point
  expert_episodes: 100
  lr: 0.01
  n_minibatches: 16
