# @package _global_
# MAML's inner step and advantages.
batch_size: null
batch_episodes: 10  # for each task, in each round
total_steps: 10_000_000
policy:
  output_gain: 1.0  # or the first inner steps would hardly reach the hidden layers
sampler:
  n_envs: 20  # the tasks of an epoch: each environment plays one
algo:
  inner_lr: 0.1  # step size of the inner, adapting gradient step
  inner_steps: 1  # inner steps per task, each on a new batch, in training and evaluation
  inner_loss: surrogate  # surrogate uses the probability ratio; vanilla uses the log-probability
  discount: 0.99  # discount factor, gamma
  gae_lambda: 1.0  # lambda of generalised advantage estimation; 1 gives Monte Carlo returns
  center_adv: true  # standardise each task's advantages
  entropy_coeff: 0.0  # weight of the adapted policies' entropy in the outer objective
