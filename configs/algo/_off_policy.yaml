# @package _global_
# Off-policy learning from a replay buffer.
batch_size: 500
sampler:
  n_envs: 1
algo:
  discount: 0.99  # discount factor, gamma
  n_step: 1  # rewards summed in a target before it bootstraps, with no off-policy correction
  warmup_steps: 5000  # steps of uniformly random actions before the first update
  cycle_steps: 1  # steps collected between rounds of updates; at least one per environment
  updates_per_step: 1.0  # gradient updates per environment step, such as 0.25 or 20
  minibatch_size: 256  # transitions per update

  replay: uniform  # uniform; prioritized by error; or her, which relabels goals in hindsight
  buffer_size: 1_000_000  # capacity of the replay buffer, in observations
  priority_exponent: 0.5  # with replay=prioritized: a step's priority is its error to this power
  priority_floor: 1.0e-6  # with replay=prioritized: a smaller error counts as this
  importance_exponent: 0.4  # with replay=prioritized: the first beta, which rises to 1; null for no weights
  her_ratio: 4.0  # with replay=her: relabelled steps for each that keeps its goal

  optimizer: adam  # adam, or another torch optimiser such as adamw, rmsprop or sgd
  optimizer_kwargs: {}  # arguments of the optimiser, such as eps or weight_decay
  lr: 3.0e-4  # learning rate of the policy
  lr_schedule: constant  # constant, or linear or cosine decay to zero over the budget
  max_grad_norm: null  # clip the gradient to this norm; null for no clipping
