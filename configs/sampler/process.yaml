# Workers on this machine's cores, for a slow environment.
_target_: rlrun.parts.ProcessSampler
n_envs: 8  # parallel environments, over all workers
n_workers: null  # worker processes; null is one per core, up to n_envs
spare_workers: 0  # extra workers, so that the slowest can be skipped; not reproducible
timeout: 300  # seconds without a step or reset after which a worker counts as hung
retries: 3  # replacement workers that may retry the same work before the run fails
