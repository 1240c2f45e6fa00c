"""rlrun's own small tasks. Importing this package registers them with Gymnasium."""

import gymnasium as gym

gym.register("rlrun/Point-v0", f"{__name__}.simple:Point", max_episode_steps=100)
gym.register("rlrun/Identity-v0", f"{__name__}.simple:Identity", max_episode_steps=100)
gym.register("rlrun/Bandit-v0", f"{__name__}.simple:Bandit")
gym.register("rlrun/MassSpring-v0", f"{__name__}.mass_spring:MassSpring", max_episode_steps=1000)
for _name in ("HalfCheetahDir", "HalfCheetahVel"):
    gym.register(f"rlrun/{_name}-v0", f"{__name__}.half_cheetah:{_name}", max_episode_steps=200)
