# @package _global_
# A baseline that is a network, and rewards on a scale that suits one.
defaults:
  - override /baseline: mlp
  - override /_for_baseline: ${baseline}
