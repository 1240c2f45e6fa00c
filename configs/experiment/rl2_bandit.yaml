# @package _global_
# RL2 learns to explore: 10 pulls of 5 Bernoulli arms. Random earns 5.0, and the optimum 6.66.
defaults:
  - override /algo: rl2_ppo
  - override /env: bandit
  - override /baseline: shared
  - override /tuned: rl2_ppo/bandit

eval:
  episodes: 1000  # trials
