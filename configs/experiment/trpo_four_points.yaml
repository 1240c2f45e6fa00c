# @package _global_
# trpo_multi_point with a goal in each direction, so that a blend of task codes can head anywhere.
defaults:
  - trpo_multi_point
  - _self_

env:
  tasks:
    - {name: left, id: rlrun/Point-v0, kwargs: {goal: [-3.0, 0.0]}}
    - {name: right, id: rlrun/Point-v0, kwargs: {goal: [3.0, 0.0]}}
    - {name: down, id: rlrun/Point-v0, kwargs: {goal: [0.0, -3.0]}}
    - {name: up, id: rlrun/Point-v0, kwargs: {goal: [0.0, 3.0]}}
