# The average return to come at each step of an episode.
_target_: by_step.ByStepBaseline
horizon: 1000  # later steps share the last value
rate: 0.5  # how far each batch moves the averages
