# @package _global_
total_steps: 1_000_000
batch_size: 5000
sampler:
  n_envs: 100
env:
  trial_episodes: 10  # an episode is one pull
policy:
  sequence_length: 10  # one trial
algo:
  discount: 1.0
  gae_lambda: 0.5  # each pull's luck is noise to the pulls before it
  lr: 3.0e-3
  lr_schedule: linear
  entropy_coeff: 0.01
  entropy_coeff_schedule: linear
