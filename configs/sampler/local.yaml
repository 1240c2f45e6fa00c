# Every environment in the learner's own process.
_target_: rlrun.parts.LocalSampler
n_envs: 8  # parallel environments
