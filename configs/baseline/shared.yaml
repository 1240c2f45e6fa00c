# A value head on the policy's own network, so that images go through one CNN and not two.
_target_: rlrun.parts.SharedBaseline

value_coeff: 0.5  # the weight of its loss, half the squared error, beside the policy's
clip_range: null  # value clipping: moving a prediction further than this gains nothing
