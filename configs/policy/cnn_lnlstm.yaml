# cnn, then a layer-normalised LSTM.
defaults:
  - cnn_lstm
  - _self_

memory: lnlstm
