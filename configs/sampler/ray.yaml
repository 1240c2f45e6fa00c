# Workers on a Ray cluster, or on a private instance of Ray.
_target_: rlrun.parts.RaySampler
n_envs: 8  # environments in all
n_workers: null  # processes to spread them over; null for one a core, up to n_envs
spare_workers: 0  # run this many more, and go on without the slowest; gives up reproducibility
timeout: 300  # seconds without a step, after which a worker counts as hung
retries: 3  # new workers that may try the same work, before the run stops
address: null  # HOST:PORT of a cluster's head, or auto; null starts a private instance
send_files: true  # copy your code and data to the cluster; false if every node has the same paths
