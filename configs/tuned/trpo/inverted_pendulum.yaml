# @package _global_
total_steps: 300_000
