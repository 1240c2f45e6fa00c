# @package _global_
total_steps: 299_008  # the whole batches in 300,000
