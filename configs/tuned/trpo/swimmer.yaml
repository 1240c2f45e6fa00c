# @package _global_
batch_size: 4000
policy:
  hidden_sizes: [32, 32]
  init_std: 1.0
baseline:
  layer_norm: false
  warmup_epochs: 0
algo:
  discount: 0.9999  # a good stroke pays off hundreds of steps later; 0.99 stalls near 40
  # Folding up pays at once, and its cost comes later. With a shorter view, some seeds learn to stay
  # folded before the baseline has learned that cost, and they end near 140.
  gae_lambda: 0.995
  max_kl_step: 0.02
  cg_damping: 0.1
  fisher_fraction: 0.25
