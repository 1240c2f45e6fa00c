# @package _global_
# Atari 2600 games, from pixels or RAM. Needs the atari extra.
defaults:
  - override /policy: cnn
  - override /baseline: shared

eval:
  stochastic: true  # a deterministic policy can wait for ever, as in Breakout before it serves
env:
  _target_: rlrun.parts.Atari
  id: ALE/Pong-v5  # or just the game's name
  observe: pixels  # pixels; or ram, the console's 128 bytes scaled to [0, 1], with policy=mlp
  screen_size: 84  # side of the greyscale frame, in pixels
  noop_max: 30  # each game begins with up to this many no-op frames
  frame_skip: 4
  frame_stickiness: 0.25  # here, the chance that any frame keeps the action before
  frame_stack: 4
  normalize_obs: false
  normalize_reward: false
  reward_clip: 1.0
