# @package _global_
# Multi-agent PPO: PPO whose critics see the whole game. Needs env=pettingzoo.
defaults:
  - ppo
  - _self_

env:
  global_state: true
