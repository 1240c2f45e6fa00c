# @package _global_
# What the search of scripts/defaults gave both PPO and TRPO.
batch_size: 2048
policy:
  init_std: auto
algo:
  gae_lambda: 0.92
  entropy_coeff: 0.005  # or steps as large as theirs soon leave no exploration
# The baseline keeps tanh. ReLU learns to walk sooner, but where every step costs, it values unseen
# states lowest, and half the seeds of Acrobot never explore.
baseline:
  layer_norm: true
  update_epochs: 10
  # Fitted at once, it leaves half the seeds of MountainCarContinuous standing still. While it lags,
  # its errors probably push the policy in a steady direction, which explores further than noise.
  warmup_epochs: 15
