# What every algorithm that imitates has.
expert: null  # a run, a file from rlrun eval --save-episodes, minari:ID, or file.py:function
expert_episodes: 50  # that a run or a function plays, once; a file or dataset is used whole
expert_checkpoints: 1  # a run's last few share those episodes
expert_stochastic: false  # a run samples its actions, in place of the likeliest
