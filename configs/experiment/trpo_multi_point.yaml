# @package _global_
# garage's multi-task TRPO example: one policy steers a point to either of two goals.
defaults:
  - _linear_trpo
  - _self_
  - override /env: multi

n_epochs: 40
batch_size: 2048
env:
  tasks:
    - {name: left, id: rlrun/Point-v0, kwargs: {goal: [-1.0, 0.0]}}
    - {name: right, id: rlrun/Point-v0, kwargs: {goal: [1.0, 0.0]}}
algo:
  gae_lambda: 0.95
