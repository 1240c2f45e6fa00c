# @package _global_
# Go-Explore: return to a seldom-seen cell, explore from it at random, and keep the best trajectory.
defaults:
  - _self_
  - override /policy: random
  - override /baseline: zero

algo:
  _target_: rlrun.parts.GoExplore
  explore_steps: 100  # random steps after each return to a cell
  action_repeat: 20.0  # mean number of steps for which a random action is held
  one_life: true  # end an exploration when info["lives"] falls, as in Atari

  cell_source: auto  # pixels, ram or vector; auto tries cell_addresses, then an image
  cell_screen: [11, 8]  # pixel cells: width and height of the shrunken frame
  cell_shades: 8  # pixel cells: the brightest shade of grey
  cell_addresses: null  # RAM cells: which bytes to use; null for all 128
  cell_width: 1.0  # RAM and vector cells: the bin width, or a list with one per value
  cell_function: null  # file.py:function that computes cells, in place of the other cell keys
