# The delay and the noise of TD3.
policy_delay: 2  # critic updates per update of the policy
action_noise: 0.1  # standard deviation of exploration noise, where the bounds are -1 and 1
target_noise: 0.2  # standard deviation of target policy smoothing noise, in the same units
target_noise_clip: 0.5  # clip target_noise to plus or minus this
