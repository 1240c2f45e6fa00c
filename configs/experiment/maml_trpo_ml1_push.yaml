# @package _global_
# MAML with TRPO on Meta-World's ML1: pushing to hidden goals, with other goals to test.
defaults:
  - override /algo: maml_trpo
  - override /env: metaworld
  - override /tuned: null

n_epochs: 300
batch_episodes: 10
sampler:
  n_envs: 20  # tasks, each a goal
env:
  id: ML1
  task: push
policy:
  hidden_sizes: [100, 100]
algo:
  inner_lr: 0.1
  gae_lambda: 1.0
eval:
  every: 10
  episodes: 10  # each on a test task of its own
