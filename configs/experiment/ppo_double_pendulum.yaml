# @package _global_
# PPO with a Gaussian MLP baseline on InvertedDoublePendulum.
defaults:
  - /tuned/ppo/plain
  - _self_
  - override /algo: ppo
  - override /env: inverted_double_pendulum
  - override /baseline: gaussian_mlp
  - override /tuned: null

n_epochs: 488
batch_size: 2048
env:
  max_episode_length: 100
policy:
  hidden_sizes: [64, 64]
algo:
  update_epochs: 10
  minibatch_size: 32
