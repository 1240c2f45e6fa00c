# @package _global_
# The usual network of off-policy learning.
policy:
  hidden_sizes: [256, 256]
  activation: relu
  init: torch
  sequence_length: 16
