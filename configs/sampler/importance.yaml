# Like local, and the update also reuses earlier batches, by importance weights.
_target_: rlrun.parts.ImportanceSampler
n_envs: 8  # parallel environments
look_back: 1  # how many earlier batches to reuse
max_weight: 5.0  # cap on an episode's importance weight
min_ess: 0.1  # skip a batch with a lower effective sample size: 0 is one episode, 1 is all
