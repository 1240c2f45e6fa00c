# A dense layer, then a layer-normalised LSTM.
defaults:
  - gru
  - _self_

memory: lnlstm
