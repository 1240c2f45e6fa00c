"""rlrun's own small tasks. Importing this package registers them with Gymnasium."""

import gymnasium as gym

gym.register("rlrun/Point-v0", f"{__name__}.point:Point", max_episode_steps=100)
gym.register("rlrun/Identity-v0", f"{__name__}.identity:Identity", max_episode_steps=100)
