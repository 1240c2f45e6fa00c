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
  id: CartPole-v1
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
  _target_: rlrun.parts.RandomPolicy
baseline:
  _target_: rlrun.parts.Baseline
sampler:
  _target_: rlrun.parts.LocalSampler
  n_envs: 2
algo:
  _target_: rlrun.parts.GoExplore
  explore_steps: 100
  action_repeat: 20.0
  one_life: true
  cell_source: auto
  cell_screen:
  - 11
  - 8
  cell_shades: 8
  cell_addresses: null
  cell_width: 1.0
  cell_function: null
