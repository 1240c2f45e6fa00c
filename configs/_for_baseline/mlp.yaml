# @package _global_
# What TRPO adds when its baseline is mlp: rewards on a scale that suits a value network.
env:
  normalize_reward: true  # divide rewards by the return's running standard deviation
