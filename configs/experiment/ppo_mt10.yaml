# @package _global_
# Meta-World's ten tasks, of which it learns the easier ones in about half an hour on one core.
# Needs the metaworld extra.
defaults:
  - override /algo: ppo
  - override /env: metaworld
  - override /tuned: null

total_steps: 2_000_000
batch_size: 10_000  # two episodes of each task
sampler:
  n_envs: 10  # so that each keeps to one task
eval:
  episodes: 50
env:
  id: MT10
  max_episode_length: 500
policy:
  init_std: 0.5
  hidden_sizes: [128, 128]
baseline:
  hidden_sizes: [128, 128]
  layer_norm: false
  warmup_epochs: 0
  update_epochs: 5
  minibatch_size: 500
algo:
  discount: 0.98
  minibatch_size: 500
