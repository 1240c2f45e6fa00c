# Advantages and entropy.
discount: 0.99  # discount factor, gamma
gae_lambda: 0.95  # lambda of generalised advantage estimation; 1 gives Monte Carlo returns
bootstrap_time_limit: auto  # bootstrap truncated episodes; auto does unless the baseline sees time
center_adv: true  # standardise each batch's advantages
positive_adv: false  # subtract the smallest advantage, after any standardising

entropy_method: regularized  # regularized adds entropy to the objective, max to rewards; or none
entropy_coeff: 0.0  # weight of the entropy term
entropy_coeff_schedule: constant  # constant, or linear or cosine decay to zero over the budget
entropy_estimator: exact  # exact; or sampled, which is -log pi(a) and needs entropy_method=max
entropy_softplus: false  # pass the entropy term through softplus, to keep it positive
