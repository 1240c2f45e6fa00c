# @package _global_
# RL2 with PPO finds out, from its rewards, which way the cheetah should run.
# So that it learns in minutes, it has 20 tasks to garage's 10, a shared value head in place of
# the linear baseline, and a slightly lower discount.
defaults:
  - override /algo: rl2_ppo
  - override /env: half_cheetah_dir
  - override /baseline: shared
  - override /tuned: null

n_epochs: 250
batch_episodes: 20  # trials, each of its own task
sampler:
  n_envs: 20
env:
  max_episode_length: 100
  trial_episodes: 4
policy:
  memory_size: 64
  sequence_length: 25
  init_std: 0.7
algo:
  discount: 0.98
  n_minibatches: 8
  lr_schedule: linear
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_method: max
  entropy_coeff: 0.02
  center_adv: false
eval:
  every: 25
  episodes: 20
