# @package _global_
# What makes a recurrent policy gradient RL2: trials, and a policy that is told how it did.
batch_size: 4000
env:
  trial_episodes: 2
policy:
  previous_action: true
