# Least squares on the observation, its square and the time. Quick, and needs no tuning.
_target_: rlrun.parts.LinearFeatureBaseline
ridge: 1.0e-5  # L2 penalty on the weights
