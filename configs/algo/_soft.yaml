# @package _global_
# A reward for entropy, as in SAC.
defaults:
  - _actor_critic
  - _self_

env:
  normalize_reward: true  # so that one temperature and one learning rate suit any unit
policy:
  std_source: shared
  max_std: 7.4  # e^2
algo:
  temperature: 0.01  # entropy weight alpha, or its initial value if it is learned
  learn_temperature: true  # adjust the temperature towards target_entropy
  target_entropy: null  # entropy that a learned temperature aims for; null is -dim(action)
