# @package _global_
# GAIL on Pendulum, from the last 5 checkpoints of another run and with the reward hidden.
# First make that run:
#   rlrun algo=ppo env=pendulum checkpoint.every=2 checkpoint.keep=5 run_dir=runs/pendulum-expert
defaults:
  - override /algo: gail
  - override /env: pendulum
  - override /tuned: null

total_steps: 600_000
batch_size: 4000
policy:
  hidden_sizes: [32, 32]
algo:
  expert: runs/pendulum-expert
  expert_checkpoints: 5
