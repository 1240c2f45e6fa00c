# The keys of PPO's class, which NPO has too.
clip_range: 0.2  # the clipped objective holds the probability ratio to 1 plus or minus this
clip_range_schedule: constant  # constant, or linear or cosine decay to zero over the budget
