# Built in: move a point in the plane to a goal, within 100 steps.
id: rlrun/Point-v0
kwargs:
  goal: [1.0, 1.0]  # the goal; null makes a task family, with goals within 2 on each axis
  random_start: false  # start anywhere within 4 of the origin, on each axis
  done_bonus: 0.0  # reward for each step within reach of the goal
  never_done: false  # continue the episode after reaching the goal
