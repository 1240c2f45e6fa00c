# @package _global_
# Go-Explore on Montezuma's Revenge, with cells from the console's RAM. Needs the atari extra.
defaults:
  - override /algo: go_explore
  - override /env: atari
  - override /tuned: go_explore/atari

n_epochs: 120
batch_size: 4000
sampler:
  n_envs: 4
env:
  id: ALE/MontezumaRevenge-v5
  observe: ram
  frame_stack: 1
algo:
  explore_steps: 200
  cell_addresses: [3, 42, 43, 65]  # the room, the player's x and y, and what he carries
  cell_width: [1, 6, 8, 1]
