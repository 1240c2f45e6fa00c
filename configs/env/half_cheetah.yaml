# MuJoCo: a planar cat runs.
id: HalfCheetah-v5
