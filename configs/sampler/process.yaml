# Workers on this machine's cores, for a slow environment.
_target_: rlrun.parts.ProcessSampler
n_envs: 8  # environments in all
n_workers: null  # processes to spread them over; null for one a core, up to n_envs
spare_workers: 0  # run this many more, and go on without the slowest; gives up reproducibility
timeout: 300  # seconds without a step, after which a worker counts as hung
retries: 3  # new workers that may try the same work, before the run stops
