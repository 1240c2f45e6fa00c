# @package _global_
# What the search of scripts/defaults gave both PPO and TRPO.
batch_size: 2048
policy:
  init_std: 0.5  # at 1, a third of all actions are at a bound
algo:
  gae_lambda: 0.92
baseline:
  activation: relu
  update_epochs: 10
