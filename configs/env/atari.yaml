# @package _global_
# Atari 2600 games, from pixels or RAM. Needs the atari extra.
defaults:
  - override /policy: cnn
  - override /baseline: shared

eval:
  stochastic: true  # a greedy player can wait for ever, as in Breakout before it serves
env:
  _target_: rlrun.parts.Atari
  id: ALE/Pong-v5  # or just the game's name
  observe: pixels  # or ram, with policy=mlp: the console's 128 bytes, each scaled to [0, 1]
  screen_size: 84  # pixels a side, in grey
  noop_max: 30  # a game begins with up to this many idle frames
  frame_skip: 4
  frame_stickiness: 0.25  # here, the chance that any frame keeps the action before
  frame_stack: 4
  normalize_obs: false
  normalize_reward: false
  reward_clip: 1.0
