# @package _global_
# For any environment: small, constant steps on larger batches, with no entropy bonus.
batch_size: 4000
policy:
  init_std: 1.0
algo:
  gae_lambda: 0.98
  entropy_coeff: 0.0
  max_kl_step: 0.01
  max_kl_step_schedule: constant
  cg_damping: 0.1
  fisher_fraction: 0.2
baseline:
  layer_norm: false
  warmup_epochs: 0
  lr_schedule: constant
  update_epochs: 5
