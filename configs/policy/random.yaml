# Uniformly random actions. It cannot learn, so it goes with algo=nop.
_target_: rlrun.parts.RandomPolicy
