# @package _global_
total_steps: 600_000
