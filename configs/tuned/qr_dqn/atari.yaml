# @package _global_
# After Dabney et al. (2018). The buffer takes 7 GB when it is full.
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
  n_atoms: 200
  optimizer_kwargs: {eps: 3.125e-4}
  max_grad_norm: null
  lr: 5.0e-5
  lr_schedule: constant
