# A dense layer, then a GRU: memory, for tasks that one observation does not give away.
defaults:
  - mlp
  - _self_

hidden_sizes: [64]
memory: gru
