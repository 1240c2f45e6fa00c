# Meta-World's robot arm. Needs the metaworld extra, which holds MuJoCo at 3.3.0.
_target_: rlrun.parts.MetaWorld
id: MT1  # or MT10, MT50; or ML1, ML10, ML45, which hide the goal and have test tasks
task: null  # the one task of MT1 or ML1, such as push; null for reach
goal_seed: 0  # seeds each task's 50 goals, which the run's seed does not change
one_hot: true  # in MT10 and MT50, append the task to each observation, one-hot
