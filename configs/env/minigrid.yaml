# MiniGrid and BabyAI grid worlds. Needs the minigrid extra.
_target_: rlrun.parts.MiniGrid
id: MiniGrid-Empty-8x8-v0
observation_keys: [image, direction]  # not the mission, which is text
