# Later entries win, and the command line wins over all.
defaults:
  - _self_
  - policy: mlp
  - baseline: linear_feature  # PPO, TRPO and others choose their own
  - sampler: local
  - algo: ppo
  - env: ???
  - optional tuned: ${algo}/${env}
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0  # fixes the whole run

total_steps: 1_000_000  # the budget, in environment steps
n_epochs: null  # or in epochs; setting either clears the other
batch_size: 4000  # steps per epoch, over all environments
batch_episodes: null  # or whole episodes; setting either clears the other

run_dir: null  # where the run goes; by default a new folder under runs/
resume: null  # a run, or one of its checkpoints, to go on with
init_from: null  # a run, or one of its checkpoints, whose networks to start from
trust: false  # allow the code outside rlrun that a resumed run, an expert or a frozen policy names
code: null  # on a resume: saved for the run's copy of your files, or current to take your edits

device: auto  # cpu, or cuda for a GPU; auto is the CPU
threads: 1  # for torch and BLAS; another number gives other bits
fused: true  # run small networks in NumPy, with gradients by hand; false keeps to torch

checkpoint:
  every: null  # epochs between saves; null goes by the clock
  every_seconds: 60  # time between saves, when `every` is null
  keep: 2  # how many to keep, or all; the best is kept as well

eval:
  every: null  # epochs between evaluations; null for none
  episodes: 10  # in each evaluation
  stochastic: false  # sample actions, in place of the likeliest

log:
  every: 1  # epochs per row of progress.csv
  video_every: null  # epochs between short clips, for TensorBoard; null for none

stop:  # finish before the budget is spent
  minutes: null  # after this much training, counted over all resumes
  return_recent: null  # once the mean return of the last 100 episodes reaches this

plot: false  # watch the latest policy in a window
objective: return_recent  # the column of progress.csv by which a sweep scores its jobs

# What every environment has. A file in env/ sets `id`, and whatever else differs.
env:
  _target_: rlrun.parts.EnvFactory
  id: ???  # a registered id, module:Id or file.py:Class
  kwargs: {}  # for its constructor, as in env.kwargs.g=9.8
  max_episode_length: null  # in the agent's steps; null keeps the environment's own limit
  frame_skip: 1  # frames that each action lasts
  frame_stickiness: 0.0  # the chance that the first of those keeps the action before
  wrappers: []  # each a class's name, or {_target_: name, argument: value}
  frame_stack: 1  # observations shown at once
  trial_episodes: null  # for RL2: episodes of one task that the policy's memory lasts through
  observation_keys: null  # the keys of a Dict observation that the policy sees; null for all
  action_scale: 1.0  # the policy output that reaches a Box's bound; null for no scaling
  normalize_obs: true  # by running mean and variance
  reward_clip: null  # learn from rewards clipped to plus or minus this
  normalize_reward: false  # then divided by the running spread of the return
  reward_scale: 1.0  # then multiplied by this; logged returns are always raw
  batched: true  # step MuJoCo tasks as one threaded batch, where that covers them
  replay_on_resume: true  # false starts fresh episodes, for robots and outside simulators

hydra:
  output_subdir: null
  job:
    chdir: false
