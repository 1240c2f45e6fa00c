# Later entries win, and the command line wins over all.
defaults:
  - _self_
  - policy: mlp
  - baseline: linear_feature  # PPO, TRPO and others choose their own
  - optional _for_baseline: null  # settings that an algorithm needs only with one baseline
  - sampler: local
  - algo: ppo
  - env: ???
  - optional tuned: ${algo}/${env}
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0  # seeds the whole run

total_steps: 1_000_000  # the budget in environment steps; clears n_epochs
n_epochs: null  # the budget in epochs; clears total_steps
batch_size: 4000  # steps per epoch, over all environments; clears batch_episodes
batch_episodes: null  # whole episodes per epoch; clears batch_size

run_dir: null  # the run directory; null makes a new one under runs/
resume: null  # a run, checkpoint or sweep to continue
init_from: null  # a run or checkpoint whose networks a new run starts from
trust: false  # allow code outside rlrun that a resumed run, an expert or a frozen policy names
code: null  # on a resume: saved runs the run's copy of your code, current runs your edits

device: auto  # cpu, or cuda for a GPU; auto is the CPU
threads: 1  # threads for torch and BLAS
fused: auto  # compile the updates: auto where that repays the build, true always, false never

checkpoint:
  every: null  # epochs between checkpoints; null saves by time
  every_seconds: 60  # seconds between checkpoints, if checkpoint.every is null
  keep: 2  # how many recent checkpoints to keep, or all; the best is kept too

eval:
  every: null  # epochs between evaluations; clears every_steps
  every_steps: null  # steps between evaluations; clears every
  best_by: return_mean  # the metric by which a checkpoint is the best; -NAME if lower is better
  episodes: 10  # episodes per evaluation
  stochastic: false  # sample actions in evaluation; false acts deterministically

log:
  every: 1  # epochs per row of progress.csv; evaluations and the last epoch also write one
  info_sums: true  # also log each number in info as its sum over an episode
  video_every: null  # epochs between video clips for TensorBoard and trackers; null for none
  trackers: []  # where else to send the config, metrics and clips: wandb, mlflow
  project: rlrun  # the trackers' project or experiment

stop:  # finish before the budget is spent
  minutes: null  # stop after this much training time, counted over all resumes
  return_recent: null  # stop once the mean return of the last 100 episodes reaches this
  metric: null  # a column of progress.csv to stop by, such as success_rate
  above: null  # stop once stop.metric is at least this
  below: null  # stop once stop.metric is at most this

callbacks: []  # subclasses of rlrun.Callback, each file.py:Class or {_target_: name, argument: value}
plot: false  # show the latest policy in a window during training
objective: return_recent  # the column of progress.csv by which a sweep scores its jobs

# What every environment has. A file in env/ sets `id`, and whatever else differs.
env:
  _target_: rlrun.parts.EnvFactory
  id: ???  # a registered id, module:Id or file.py:Class
  kwargs: {}  # constructor arguments, as in env.kwargs.g=9.8
  max_episode_length: null  # time limit, counted after frame_skip; null keeps the registered one
  frame_skip: 1  # repeat each action for this many frames, and sum their rewards
  frame_stickiness: 0.0  # probability that a step's first frame repeats the previous action
  wrappers: []  # Gymnasium wrappers, each a class name or {_target_: name, argument: value}
  frame_stack: 1  # how many recent observations the policy sees
  trial_episodes: null  # for RL2: episodes per trial, over which the recurrent state is kept
  observation_keys: null  # the keys of a Dict observation that the policy sees; null for all
  critic_keys: null  # the keys that critics and baselines see; null for those of the policy
  global_state: false  # with several agents: critics also see the game's state, as in MAPPO
  action_scale: 1.0  # the policy output that reaches a Box's bound; null only clips
  normalize_obs: true  # standardise observations by their running mean and variance
  reward_clip: null  # clip rewards for learning to plus or minus this
  normalize_reward: false  # divide clipped rewards by the return's running standard deviation
  reward_scale: 1.0  # multiply rewards for learning by this, after clipping and normalising
  batched: true  # step the built-in MuJoCo tasks as one threaded batch, where possible
  replay_on_resume: true  # false skips the start-up check, and resumes with new episodes

hydra:
  output_subdir: null
  job:
    chdir: false
