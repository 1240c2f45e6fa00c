# @package _global_
# An episode has 50 steps, and few of them touch the object: look a short way ahead, and keep exploring.
algo:
  discount: 0.95
  polyak: 0.95
  target_entropy: 0.0
  updates_per_step: 0.5
  cycle_steps: 10
