# MuJoCo, a task family: the cheetah holds a speed of up to 2 m/s, for 200 steps.
id: rlrun/HalfCheetahVel-v0
