# @package _global_
# After Hessel et al. (2018). The buffer takes 7 GB when it is full.
total_steps: 10_000_000
batch_size: 10_000
policy:
  hidden_sizes: [512]
algo:
  warmup_steps: 20_000
  cycle_steps: 4
  minibatch_size: 32
  target_interval: 2000
  values: categorical
  n_atoms: 51
  optimizer_kwargs: {eps: 1.5e-4}
  lr: 6.25e-5
  lr_schedule: constant
