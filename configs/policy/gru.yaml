# A dense layer, then a GRU, for partially observable tasks.
defaults:
  - mlp
  - _self_

hidden_sizes: [64]
memory: gru
