# @package _global_
env:
  normalize_obs: false
algo:
  temperature: 1.0
