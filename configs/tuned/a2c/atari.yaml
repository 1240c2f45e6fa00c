# @package _global_
# The settings of OpenAI Baselines.
total_steps: 10_000_000
algo:
  entropy_coeff: 0.01
baseline:
  value_coeff: 1.0
