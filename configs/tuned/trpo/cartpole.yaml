# @package _global_
defaults:
  - trpo/plain
  - _self_

total_steps: 200_000
# Once no episode fails, the advantages are noise, and each step is still full-sized. Fewer and
# better-estimated steps keep the policy from wandering off.
batch_size: 8000
algo:
  gae_lambda: 1.0
  fisher_fraction: 1.0
