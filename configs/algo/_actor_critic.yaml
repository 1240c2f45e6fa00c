# @package _global_
# A squashed policy with critics.
defaults:
  - _off_policy
  - _wide_policy
  - _self_

policy:
  squash: true
algo:
  n_critics: 2  # how many critics there are
  critic_hidden_sizes: [256, 256]  # widths of the layers of each critic
  critic_activation: relu  # tanh, relu, leaky_relu, elu, silu or gelu
  critic_layer_norm: false  # normalise each of the critics' layers before its activation
  critic_lr: null  # learning rate of the critics; null uses lr
