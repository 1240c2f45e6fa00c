# A dense layer, then an LSTM.
defaults:
  - gru
  - _self_

memory: lstm
