# @package _global_
# Tuned on mpe/simple_spread-v4. A game with long episodes may need a discount nearer 1.
defaults:
  - ppo/plain
  - _self_

policy:
  activation: relu
algo:
  discount: 0.95
  gae_lambda: 0.8
  lr: 1.0e-3
  entropy_coeff: 0.01
  update_epochs: 5
  minibatch_size: 512
baseline:
  activation: relu
  minibatch_size: 512
