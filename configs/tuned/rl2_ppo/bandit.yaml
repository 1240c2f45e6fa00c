# @package _global_
total_steps: 1_500_000
batch_size: 5000
sampler:
  n_envs: 100
env:
  trial_episodes: 10  # an episode is one pull
policy:
  sequence_length: 10  # one trial
algo:
  discount: 1.0
  gae_lambda: 0.3  # each pull's luck is noise to the pulls before it
  update_epochs: 3
  lr: 5.0e-3
  lr_schedule: linear
  entropy_coeff: 0.2  # or it stops exploring too soon
  entropy_coeff_schedule: linear
