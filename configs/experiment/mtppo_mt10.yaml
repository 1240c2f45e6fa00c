# @package _global_
# garage's multi-task PPO on ten of Meta-World's tasks. Needs the metaworld extra.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: metaworld
  - override /baseline: mlp
  - override /tuned: null

total_steps: 20_000_000
batch_size: 10_000  # two episodes of each task
sampler:
  n_envs: 10  # so that each keeps to one task
eval:
  episodes: 50
env:
  id: MT10
  one_hot: true
  max_episode_length: 500
policy:
  hidden_sizes: [64, 64]
algo:
  gae_lambda: 0.95
  clip_range: 0.2
  minibatch_size: 500
