# @package _global_
batch_size: 10_000
sampler:
  n_envs: 100
env:
  trial_episodes: 10  # an episode is one pull
policy:
  sequence_length: 10  # one trial
algo:
  discount: 1.0
  gae_lambda: 0.5  # each pull's luck is noise to the pulls before it
