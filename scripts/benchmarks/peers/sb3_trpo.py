"""Job T in sb3-contrib on EnvPool. The argument is the number of torch threads.

The critic gets one pass, its nearest to a linear baseline, and the Fisher matrix the same fifth of
the batch as rlrun's.
"""

import json
import sys
import time

import envpool
import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize


class Pool(VecEnv):
    """EnvPool resets a step late, so this resets ended episodes at once, as SB3 expects."""

    def __init__(self, pool, size):
        self._pool = pool
        super().__init__(size, pool.observation_space, pool.action_space)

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


torch.set_num_threads(int(sys.argv[1]))
pool = envpool.make_gymnasium("Swimmer-v5", num_envs=8, max_episode_steps=500, seed=0)
model = TRPO(
    "MlpPolicy",
    VecNormalize(VecMonitor(Pool(pool, 8)), norm_reward=False),
    n_steps=500,
    batch_size=4000,
    n_critic_updates=1,
    sub_sampling_factor=5,
    cg_max_steps=10,
    gae_lambda=0.98,
    policy_kwargs={"net_arch": [32, 32]},
    device="cpu",
)
start = time.perf_counter()
model.learn(160_000)
print(json.dumps({"steps": model.num_timesteps, "seconds": time.perf_counter() - start}))
