# For images: IMPALA's residual network. Slower than cnn, and often learns more.
defaults:
  - cnn
  - _self_

cnn: impala
hidden_sizes: [256]
