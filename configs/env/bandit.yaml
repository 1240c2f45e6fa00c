# Built in, a task family: pull the arm that pays most often. A task is the arms' chances.
id: rlrun/Bandit-v0
kwargs:
  arms: 5  # each pays 1 with a chance that is uniform from 0 to 1
  pulls: 1  # in an episode
