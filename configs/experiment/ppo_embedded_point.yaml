# @package _global_
# PPO chooses the task code of a frozen multi-task policy, to reach a goal that it never saw.
# First make that policy:
#   rlrun experiment=trpo_four_points run_dir=runs/multi-point
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: embedded
  - override /tuned: null

n_epochs: 100
batch_size: 1024
env:
  id: rlrun/Point-v0
  kwargs: {goal: [1.4, 1.4], done_bonus: 100.0}
  max_episode_length: 50
  policy: runs/multi-point
