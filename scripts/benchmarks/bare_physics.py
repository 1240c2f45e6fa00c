"""Steps a second of bare `mujoco.batch` on 8 Swimmers: as it comes, then without its profiler."""

import time
from contextlib import nullcontext

import gymnasium as gym
import numpy as np
from mujoco.batch import Batch

from rlrun.envs.mujoco.tuning import profiler_off, spinning_cores

env = gym.make("Swimmer-v5").unwrapped
actions = np.random.default_rng(0).uniform(-1, 1, (10_000, 8, env.model.nu))
for profiler in (nullcontext(), profiler_off()):
    batch, start = Batch(env.model, 8, 2), time.perf_counter()
    controls = batch.ctrl
    with profiler, spinning_cores(2):
        for action in actions:
            controls[:] = action
            batch.step(None, env.frame_skip)
    print(8 * len(actions) / (time.perf_counter() - start))
