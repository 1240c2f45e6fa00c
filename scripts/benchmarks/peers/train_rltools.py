"""One job in RLtools, with the arguments of train.py. THREADS are those of OpenBLAS.

It compiles C++ around a Gymnasium environment, once, and keeps neither logs nor checkpoints.
"""

import json
import os
import sys
import time

job, _, _, threads, warm_steps, timed_steps = sys.argv[1:]
os.environ["OPENBLAS_NUM_THREADS"] = threads  # read as the library loads

import gymnasium as gym  # noqa: E402
import numpy as np  # noqa: E402
import rltools  # noqa: E402


def environment():
    task = gym.make("Pendulum-v1" if job == "small_sac" else "HalfCheetah-v5")
    bounded = gym.wrappers.RescaleAction(task, np.float32(-1), np.float32(1))
    bounded.reset(seed=0)
    return bounded


def both_networks(**settings):
    return {f"{net}_{key}": x for net in ("ACTOR", "CRITIC") for key, x in settings.items()}


ROLLOUT = {"N_ENVIRONMENTS": 8, "ON_POLICY_RUNNER_STEPS_PER_ENV": 256, "TOTAL_STEP_LIMIT": 10**6}
# The algorithm, its settings beyond the defaults, and the environment steps in one of its own.
JOBS = {
    "ppo": (rltools.PPO, ROLLOUT | both_networks(ACTIVATION_FUNCTION="TANH"), 2048),
    "sac": (rltools.SAC, both_networks(HIDDEN_DIM=256, BATCH_SIZE=256), 1),
    "small_sac": (rltools.SAC, {}, 1),
}

algorithm, settings, stride = JOBS[job]
training = algorithm(environment, enable_evaluation=False, interface_name=job, **settings).State(0)


def seconds_for(steps):
    start = time.perf_counter()
    for _ in range(steps // stride):
        training.step()
    return time.perf_counter() - start


seconds_for(int(warm_steps))
print(json.dumps({"steps": int(timed_steps), "seconds": seconds_for(int(timed_steps))}))
