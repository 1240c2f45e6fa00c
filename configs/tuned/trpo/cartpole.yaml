# @package _global_
total_steps: 198_656  # the whole batches in 200,000
