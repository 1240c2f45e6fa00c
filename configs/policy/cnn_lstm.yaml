# cnn, then an LSTM.
defaults:
  - cnn
  - _self_

memory: lstm
memory_size: 128
