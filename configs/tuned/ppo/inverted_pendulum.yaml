# @package _global_
total_steps: 150_000
