# Like local, and the update also reuses earlier batches, by importance weights.
_target_: rlrun.parts.ImportanceSampler
n_envs: 8
look_back: 1  # earlier batches to reuse
max_weight: 5.0  # the cap on an episode's weight
min_ess: 0.1  # leave out a batch whose effective sample size is lower: 0 is one episode, 1 is all
