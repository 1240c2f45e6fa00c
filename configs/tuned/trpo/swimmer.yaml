# @package _global_
policy:
  hidden_sizes: [32, 32]
algo:
  discount: 0.9999  # a good stroke pays off hundreds of steps later; 0.99 stalls near 40
