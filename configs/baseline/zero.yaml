# No baseline: advantages are plain returns.
_target_: rlrun.parts.Baseline
