# @package _global_
# After Mnih et al. (2015), with Adam. The buffer takes 7 GB when it is full.
total_steps: 10_000_000
batch_size: 10_000
policy:
  hidden_sizes: [512]
algo:
  warmup_steps: 50_000
  cycle_steps: 4
  minibatch_size: 32
  target_interval: 2000
  final_epsilon: 0.01
  random_repeat: 1.0
  lr: 1.0e-4
  lr_schedule: constant
