# @package _global_
# Go-Explore: return to a seldom-seen cell, explore from it at random, and keep the best trajectory.
defaults:
  - _self_
  - override /policy: random
  - override /baseline: zero

algo:
  _target_: rlrun.parts.GoExplore
  explore_steps: 100  # of random actions, after each return
  action_repeat: 20.0  # the mean number of steps that each of those lasts
  one_life: true  # end an exploration when info["lives"] falls, as in Atari

  cell_source: auto  # pixels, ram or vector; auto takes ram with addresses, else any pixels
  cell_screen: [11, 8]  # pixels: the width and height to shrink them to
  cell_shades: 8  # and the brightest shade
  cell_addresses: null  # ram: the bytes that make a cell; null for all 128
  cell_width: 1.0  # ram and vector: how wide a cell is, in all values or as a list for each
  cell_function: null  # file.py:function, in place of all these
