# @package _global_
total_steps: 300_000
algo:
  discount: 0.95  # a swing takes about 20 steps
