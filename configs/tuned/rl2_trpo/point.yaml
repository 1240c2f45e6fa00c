# @package _global_
env:
  kwargs: {goal: null}  # the task family
