# @package _global_
n_epochs: 60
batch_episodes: 8
env:
  kwargs: {goal: null}  # the task family
algo:
  discount: 0.0  # a step's own reward shows whether it went the right way; later ones add noise
  inner_lr: 0.3
