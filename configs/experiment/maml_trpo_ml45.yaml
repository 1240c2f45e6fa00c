# @package _global_
# MAML with TRPO on Meta-World's ML45: 45 kinds of task to train on, and five others to test.
defaults:
  - override /algo: maml_trpo
  - override /env: metaworld
  - override /tuned: null

n_epochs: 300
batch_episodes: 10
sampler:
  n_envs: 45  # tasks: one of each kind
env:
  id: ML45
policy:
  hidden_sizes: [100, 100]
algo:
  inner_lr: 0.1
  gae_lambda: 1.0
eval:
  every: 10
  episodes: 10  # each on a test task of its own
