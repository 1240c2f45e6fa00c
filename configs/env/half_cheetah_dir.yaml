# MuJoCo, a task family: the cheetah runs forwards or backwards, for 200 steps.
id: rlrun/HalfCheetahDir-v0
