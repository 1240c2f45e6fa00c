# Built in: move a point in the plane to a goal, within 100 steps.
id: rlrun/Point-v0
kwargs:
  goal: [1.0, 1.0]  # null makes a task family, of goals within 2 of the origin on each axis
  random_start: false  # start anywhere within 4 of the origin, on each axis
  done_bonus: 0.0  # paid on each step within reach of the goal
  never_done: false  # go on after reaching it
