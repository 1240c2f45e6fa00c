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
  id: rlrun/Bandit-v0
  kwargs:
    arms: 5
    pulls: 1
  max_episode_length: 20
  frame_skip: 1
  frame_stickiness: 0.0
  wrappers: []
  frame_stack: 1
  trial_episodes: 2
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
  memory: gru
  memory_size: 4
  sequence_length: 64
  previous_action: true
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
  gae_lambda: 0.98
  bootstrap_time_limit: auto
  center_adv: true
  positive_adv: false
  entropy_method: regularized
  entropy_coeff: 0.0
  entropy_coeff_schedule: constant
  entropy_estimator: exact
  entropy_softplus: false
  _target_: rlrun.parts.TRPO
  max_kl_step: 0.01
  max_kl_step_schedule: constant
  kl_constraint: hard
  cg_iterations: 10
  cg_damping: 0.1
  fisher_fraction: 0.2
  backtrack_ratio: 0.8
  max_backtracks: 15
  lbfgs_iterations: 20
  penalty_tries: 10
