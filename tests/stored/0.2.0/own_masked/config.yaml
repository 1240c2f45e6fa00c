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
  id: stored_envs.py:LockedLate
  kwargs: {}
  max_episode_length: 20
  frame_skip: 1
  frame_stickiness: 0.0
  wrappers: []
  frame_stack: 1
  trial_episodes: null
  observation_keys: null
  action_scale: 1.0
  normalize_obs: true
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
  activation: tanh
  init: orthogonal
  output_gain: 0.01
  memory: null
  memory_size: 64
  sequence_length: 64
  previous_action: false
  head: auto
  init_std: 1.0
  min_std: 1.0e-06
  max_std: null
  learn_std: true
  std_source: vector
  std_hidden_sizes:
  - 32
  - 32
  std_parameterization: exp
  squash: false
baseline:
  _target_: rlrun.parts.LinearFeatureBaseline
  ridge: 1.0e-05
sampler:
  _target_: rlrun.parts.LocalSampler
  n_envs: 2
algo:
  discount: 0.99
  gae_lambda: 0.97
  bootstrap_time_limit: auto
  center_adv: true
  positive_adv: false
  entropy_method: regularized
  entropy_coeff: 0.0
  entropy_coeff_schedule: constant
  entropy_estimator: exact
  entropy_softplus: false
  optimizer: adam
  optimizer_kwargs: {}
  lr: 0.003
  lr_schedule: constant
  adaptive_lr_kl: null
  max_grad_norm: 0.5
  update_epochs: 1
  minibatch_size: null
  n_minibatches: 1
  target_kl: null
  _target_: rlrun.parts.VPG
