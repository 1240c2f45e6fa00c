# @package _global_
# mjlab's robots, on MuJoCo Warp. Needs the mjlab extra, and a GPU to be quick.
env:
  _target_: rlrun.parts.Mjlab
  id: Mjlab-Cartpole-Balance
  observation_keys: [actor]
  critic_keys: [critic]
  simulator_device: auto  # where the simulation runs: cpu, or cuda:0; auto is a GPU if there is one
