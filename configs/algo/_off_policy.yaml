# @package _global_
# Off-policy learning from a replay buffer.
batch_size: 500
sampler:
  n_envs: 1
policy:
  hidden_sizes: [256, 256]
  activation: relu
  init: torch
  squash: true
algo:
  discount: 0.99  # discount factor, gamma
  n_step: 1  # rewards summed in a target before it bootstraps, with no off-policy correction
  buffer_size: 1_000_000  # capacity of the replay buffer, in observations
  warmup_steps: 5000  # steps of uniformly random actions before the first update
  cycle_steps: 1  # steps collected between rounds of updates; at least one per environment
  updates_per_step: 1.0  # gradient updates per environment step, such as 0.25 or 20
  minibatch_size: 256  # transitions per update
  polyak: 0.995  # share of a target network that is kept at each soft update: 1 - tau

  critic_hidden_sizes: [256, 256]  # widths of the layers of each of the two critics
  critic_activation: relu  # tanh, relu, leaky_relu, elu, silu or gelu

  optimizer: adam  # adam, or another torch optimiser such as adamw, rmsprop or sgd
  optimizer_kwargs: {}  # arguments of the optimiser, such as eps or weight_decay
  lr: 3.0e-4  # learning rate of the policy
  critic_lr: null  # learning rate of the critics; null uses lr
  lr_schedule: constant  # constant, or linear or cosine decay to zero over the budget
  max_grad_norm: null  # clip the gradient to this norm; null for no clipping
