"""Stable-Baselines3 learns HalfCheetah, on one thread: learn.py ALGO SEED STEPS.

It has its own defaults, with the same warm-up and TD3 exploration noise as rlrun.
"""

import json
import sys
import time

import numpy as np
import torch
from stable_baselines3 import SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise

ENV = "HalfCheetah-v5"


def main(algo, seed, steps):
    torch.set_num_threads(1)
    noise = NormalActionNoise(np.zeros(6), np.full(6, 0.1)) if algo == "td3" else None
    kind = {"sac": SAC, "td3": TD3}[algo]
    model = kind("MlpPolicy", ENV, learning_starts=5000, action_noise=noise, seed=int(seed))
    start = time.perf_counter()
    model.learn(int(steps))
    seconds = time.perf_counter() - start
    score, _ = evaluate_policy(model, make_vec_env(ENV, seed=1000 + int(seed)), n_eval_episodes=20)
    print(json.dumps({"value": float(score), "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
