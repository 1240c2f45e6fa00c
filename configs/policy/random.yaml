# Uniformly random actions. It cannot learn, so it goes with algo=nop or algo=go_explore.
_target_: rlrun.parts.RandomPolicy
