# @package _global_
# PPO learns a controller and the length of a bar together. The best bar is 0.102 long.
# policy.learn_hardware=false freezes the bar.
defaults:
  - override /algo: ppo
  - override /env: mass_spring
  - override /tuned: null

total_steps: 500_000
batch_size: 4000
sampler:
  n_envs: 40
algo:
  discount: 0.95
  lr: 3.0e-3
  lr_schedule: linear
  minibatch_size: 500
