# What every policy-gradient algorithm has.
discount: 0.99
gae_lambda: 0.95  # 1 gives whole returns; less leans more on the baseline
bootstrap_time_limit: auto  # true, false, or auto: unless the baseline sees the clock
center_adv: true  # standardise each batch's advantages
positive_adv: false  # then subtract the least

entropy_method: regularized  # added to the objective; or max, added to the reward; or none
entropy_coeff: 0.0  # its weight
entropy_coeff_schedule: constant  # or linear or cosine, down to zero
entropy_estimator: exact  # or sampled: minus the log-probability of the action taken
entropy_softplus: false  # keep the entropy term positive
