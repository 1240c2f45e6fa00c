# @package _global_
total_steps: 500_000
batch_size: 10_000  # its steps have no limit, so they need a steady estimate
