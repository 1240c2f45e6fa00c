# @package _global_
# Console games through stable-retro, each in a process of its own. Needs the retro extra.
defaults:
  - override /policy: cnn
  - override /baseline: shared

eval:
  stochastic: true  # a deterministic policy can wait for ever
env:
  _target_: rlrun.parts.Retro
  id: Airstriker-Genesis-v0  # the one game that comes with its ROM
  screen_size: 84  # side of the greyscale frame, in pixels
  frame_skip: 4
  frame_stickiness: 0.25
  frame_stack: 4
  normalize_obs: false
  normalize_reward: false
  reward_clip: 1.0
