# @package _global_
total_steps: 300_000
batch_size: 10_000
policy:
  hidden_sizes: []  # linear; a network fits the noise in the weights, and drifts
algo:
  max_kl_step: 0.5
