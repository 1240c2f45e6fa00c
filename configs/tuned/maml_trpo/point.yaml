# @package _global_
n_epochs: 50
batch_episodes: 4
env:
  kwargs: {goal: null}  # the task family
algo:
  discount: 0.9
