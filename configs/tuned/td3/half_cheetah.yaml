# @package _global_
env:
  normalize_obs: false
algo:
  lr: 1.0e-3  # as in the TD3 paper
