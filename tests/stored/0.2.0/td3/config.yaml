seed: 0
total_steps: null
n_epochs: 2
batch_size: 24
batch_episodes: null
init_from: null
device: auto
threads: 1
fused: true
checkpoint:
  every: null
  every_seconds: 60.0
  keep: 2
eval:
  every: 2
  episodes: 2
  stochastic: false
log:
  every: 1
  video_every: null
stop:
  minutes: null
  return_recent: null
plot: false
objective: return_recent
env:
  _target_: rlrun.parts.EnvFactory
  id: Pendulum-v1
  kwargs: {}
  max_episode_length: 20
  frame_skip: 1
  frame_stickiness: 0.0
  wrappers: []
  frame_stack: 1
  trial_episodes: null
  observation_keys: null
  action_scale: 1.0
  normalize_obs: false
  reward_clip: null
  normalize_reward: false
  reward_scale: 1.0
  batched: true
  replay_on_resume: true
policy:
  _target_: rlrun.parts.NetworkPolicy
  cnn: null
  hidden_sizes:
  - 4
  activation: relu
  init: torch
  output_gain: 0.01
  memory: null
  memory_size: 64
  sequence_length: 64
  previous_action: false
  head: auto
  init_std: 0.1
  min_std: 1.0e-06
  max_std: null
  learn_std: false
  std_source: vector
  std_hidden_sizes:
  - 32
  - 32
  std_parameterization: exp
  squash: true
baseline:
  _target_: rlrun.parts.Baseline
sampler:
  _target_: rlrun.parts.LocalSampler
  n_envs: 2
algo:
  discount: 0.99
  n_step: 1
  buffer_size: 1000000
  warmup_steps: 24
  cycle_steps: 1
  updates_per_step: 1.0
  minibatch_size: 8
  polyak: 0.995
  critic_hidden_sizes:
  - 4
  critic_activation: relu
  optimizer: adam
  optimizer_kwargs: {}
  lr: 0.0003
  critic_lr: null
  lr_schedule: constant
  max_grad_norm: null
  _target_: rlrun.parts.TD3
  policy_delay: 2
  action_noise: 0.1
  target_noise: 0.2
  target_noise_clip: 0.5
