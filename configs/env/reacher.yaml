# MuJoCo: a two-joint arm reaches a target.
id: Reacher-v5
