# A baseline that is a network, and rewards on a scale that suits one.
defaults:
  - override /baseline: mlp

env:
  normalize_reward: true  # unless another baseline is chosen
