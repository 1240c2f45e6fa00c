# @package _global_
# RL2 with PPO finds out, from its rewards, which way the cheetah should run.
defaults:
  - override /algo: rl2_ppo
  - override /env: half_cheetah_dir
  - override /baseline: linear_feature
  - override /tuned: null

n_epochs: 250
batch_episodes: 10  # trials, each of its own task
sampler:
  n_envs: 10
env:
  max_episode_length: 100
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
  episodes: 20
