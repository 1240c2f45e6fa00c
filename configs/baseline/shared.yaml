# A value head on the policy's own network, so that images go through one CNN and not two.
_target_: rlrun.parts.SharedBaseline

value_coeff: 0.5  # weight of the value loss, which is half the squared error
clip_range: null  # PPO's value clipping range; null for no clipping
