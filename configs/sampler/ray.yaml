# Workers on a Ray cluster, or on a private instance of Ray.
_target_: rlrun.parts.RaySampler
n_envs: 8  # parallel environments, over all workers
n_workers: null  # worker processes; null is one per CPU of the cluster, up to n_envs
spare_workers: 0  # extra workers, so that the slowest can be skipped; not reproducible
timeout: 300  # seconds without a step or reset after which a worker counts as hung
retries: 3  # replacement workers that may retry the same work before the run fails
address: null  # HOST:PORT of a cluster's head, or auto; null starts a private instance
send_files: true  # copy your code and data to the cluster; false if every node has the same paths
