# The expert to imitate.
expert: null  # a run, an .npz file of demonstrations, minari:ID or file.py:function
expert_episodes: 50  # episodes that a run or function plays; a file or dataset is used whole
expert_checkpoints: 1  # share expert_episodes among this many of a run's last checkpoints
expert_stochastic: false  # an expert run samples its actions; false acts deterministically
