# @package _global_
# MAML with TRPO: one gradient step turns the cheetah the right way.
# So that it learns in minutes, it has larger actions, a lower discount and a larger KL step than
# garage's, which has env.action_scale=10 algo.discount=0.99 algo.max_kl_step=0.01.
defaults:
  - override /algo: maml_trpo
  - override /env: half_cheetah_dir
  - override /tuned: null

n_epochs: 300
batch_episodes: 4
sampler:
  n_envs: 20
env:
  max_episode_length: 100
  action_scale: 2.0
policy:
  hidden_sizes: [64, 64]
algo:
  inner_lr: 0.1
  inner_steps: 1
  gae_lambda: 1.0
  discount: 0.9
  max_kl_step: 0.03
eval:
  every: 25
  episodes: 10
