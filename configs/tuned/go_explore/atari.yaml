# @package _global_
env:
  frame_stickiness: 0.0  # so that a return loads the emulator's state, and replays nothing
