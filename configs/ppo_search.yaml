# An Optuna search over PPO's settings: rlrun --config-name ppo_search env=cartpole
defaults:
  - config
  - override hydra/sweeper: optuna
  - _self_

total_steps: 40_000  # the budget of each trial
objective: return_recent  # the metric to maximise

hydra:
  mode: MULTIRUN  # as -m does
  sweeper:
    n_trials: 20  # jobs in all
    n_jobs: 2  # proposed at a time; hydra/launcher=joblib runs them side by side
    params:
      algo.lr: tag(log, interval(1e-5, 1e-2))
      algo.clip_range: interval(0.1, 0.4)
      algo.update_epochs: choice(3, 5, 10)
