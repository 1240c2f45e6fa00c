# For images: the three convolutions of the Nature DQN, then a dense layer.
defaults:
  - mlp
  - _self_

cnn: nature
hidden_sizes: [512]
activation: relu
