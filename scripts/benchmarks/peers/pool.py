"""EnvPool as one of Stable-Baselines3's vector environments."""

import envpool
import numpy as np
from stable_baselines3.common.vec_env import VecEnv


class Pool(VecEnv):
    """EnvPool resets a step late, so this resets ended episodes at once, as SB3 expects."""

    def __init__(self, name, size, **options):
        self._pool = envpool.make_gymnasium(name, num_envs=size, seed=0, **options)
        super().__init__(size, self._pool.observation_space, self._pool.action_space)

    def reset(self):
        return self._pool.reset()[0]

    def step_async(self, actions):
        self._actions = actions

    def step_wait(self):
        observation, reward, terminated, truncated, _ = self._pool.step(self._actions)
        done, infos = terminated | truncated, [{} for _ in reward]
        for i in np.flatnonzero(done):
            infos[i]["terminal_observation"] = observation[i].copy()
            infos[i]["TimeLimit.truncated"] = truncated[i] and not terminated[i]
            observation[i] = self._pool.reset(np.array([i]))[0]
        return observation, reward, done, infos

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs  # only `render_mode` is asked for

    def close(self):
        self._pool.close()

    set_attr = env_method = env_is_wrapped = lambda self, *_, **__: [False] * self.num_envs
