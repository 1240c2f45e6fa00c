# Meta-World's robot arm. Needs the metaworld extra, which holds MuJoCo at 3.3.0.
_target_: rlrun.parts.MetaWorld
id: MT1  # or MT10, MT50; or ML1, ML10, ML45, which hide the goal and have test tasks
task: null  # the one task of MT1 or ML1, such as push; null for reach
goal_seed: 0  # fixes each task's 50 goals
one_hot: true  # in MT10 and MT50, end each observation with the task, one-hot
