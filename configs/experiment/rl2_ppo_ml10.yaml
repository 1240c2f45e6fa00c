# @package _global_
# RL2 with PPO on Meta-World's ML10: ten kinds of task to train on, and five others to test.
defaults:
  - override /algo: rl2_ppo
  - override /env: metaworld
  - override /baseline: linear_feature
  - override /tuned: null

n_epochs: 1000
batch_episodes: 10  # trials, each of its own task
sampler:
  n_envs: 10
env:
  id: ML10
  trial_episodes: 4
policy:
  memory_size: 64
algo:
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_method: max
  entropy_coeff: 0.02
  center_adv: false
eval:
  every: 25
  episodes: 10
