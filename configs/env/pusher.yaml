# MuJoCo: an arm pushes a cylinder to a goal.
id: Pusher-v5
