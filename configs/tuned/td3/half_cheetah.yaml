# @package _global_
algo:
  lr: 1.0e-3  # as in the TD3 paper
  warmup_steps: 5000
