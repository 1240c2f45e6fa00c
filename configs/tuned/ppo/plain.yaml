# @package _global_
# For any environment: small, constant steps, with no entropy bonus and no guard on the KL.
policy:
  init_std: 1.0
algo:
  gae_lambda: 0.95
  entropy_coeff: 0.0
  lr: 3.0e-4
  lr_schedule: constant
  minibatch_size: 128
  target_kl: null
  kl_backoff: false
baseline:
  layer_norm: false
  warmup_epochs: 0
  lr_schedule: constant
  update_epochs: 5
