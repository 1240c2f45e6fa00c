# @package _global_
# Built in, for co-design: choose a force and the length of a bar, to hold the bar's end at a target.
defaults:
  - override /policy: codesign

env:
  id: rlrun/MassSpring-v0
