# @package _global_
# The Fetch robot arm. Needs the fetch extra, which holds MuJoCo below 3.12.
env:
  _target_: rlrun.parts.Fetch
  id: FetchReach-v4  # or FetchPush-v4, FetchSlide-v4, FetchPickAndPlace-v4; FetchPushDense-v4 etc.
  observation_keys: [observation, desired_goal]  # the first already holds achieved_goal
algo:
  replay: her
