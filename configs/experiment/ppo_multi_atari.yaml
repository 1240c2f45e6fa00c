# @package _global_
# garage's multi-task PPO example: one policy plays two Atari games from their RAM.
# It is too short to learn much. Needs the atari extra.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: multi
  - override /baseline: linear_feature
  - override /tuned: null

n_epochs: 120
batch_size: 2048
eval:
  stochastic: true  # a deterministic policy can wait for ever
env:
  tasks: [ALE/Adventure-v5, ALE/Alien-v5]
  kwargs: {obs_type: ram}
  max_episode_length: 100
algo:
  gae_lambda: 0.95
  lr: 1.0e-3
  update_epochs: 10
  minibatch_size: 32
