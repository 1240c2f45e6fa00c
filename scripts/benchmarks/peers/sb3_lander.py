"""PPO on LunarLander in Stable-Baselines3. The argument is the name of its vectoriser.

As for rlrun, the first epoch is left out of the time.
"""

import json
import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common import vec_env
from stable_baselines3.common.env_util import make_vec_env

EPOCHS, BATCH = 24, 2048

if __name__ == "__main__":
    torch.set_num_threads(1)
    envs = make_vec_env("LunarLander-v3", 8, seed=0, vec_env_cls=getattr(vec_env, sys.argv[1]))
    model = PPO(
        "MlpPolicy",
        vec_env.VecNormalize(envs),
        n_steps=BATCH // 8,
        batch_size=128,
        n_epochs=10,
        device="cpu",
    )
    model.learn(BATCH)
    start = time.perf_counter()
    model.learn(EPOCHS * BATCH, reset_num_timesteps=False)
    seconds = time.perf_counter() - start
    envs.close()
    print(json.dumps({"steps": model.num_timesteps - BATCH, "seconds": seconds}))
