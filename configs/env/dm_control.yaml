# The DeepMind Control Suite, from states. Needs the dm-control extra.
_target_: rlrun.parts.DmControl
id: cartpole-swingup  # DOMAIN-TASK, or in full: dm_control/cartpole-swingup-v0
