# @package _global_
# RL2's trials.
batch_size: 4000
env:
  trial_episodes: 2
policy:
  previous_action: true
