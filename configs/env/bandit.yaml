# Built in, a task family: a Bernoulli bandit. A task is the arms' payout probabilities.
id: rlrun/Bandit-v0
kwargs:
  arms: 5  # number of arms; each pays 1 with a probability drawn uniformly from 0 to 1
  pulls: 1  # pulls per episode
