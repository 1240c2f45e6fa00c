"""One batch of Stable-Baselines3's PPO, with its weights, advantages and losses, saved to a file.

The weights are moved after the batch is collected, so that some ratios are clipped.
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env


class Recorder(BaseCallback):
    """Keeps what the rollout buffer does not: raw rewards, endings and final observations."""

    def __init__(self):
        super().__init__()
        self.steps = []

    def _on_step(self):
        infos, observations = self.locals["infos"], self.locals["new_obs"]
        truncated = np.array([info["TimeLimit.truncated"] for info in infos])
        after = [i.get("terminal_observation", o) for i, o in zip(infos, observations, strict=True)]
        ended = self.locals["dones"] & ~truncated
        self.steps.append((self.locals["rewards"].copy(), ended, truncated, np.float32(after)))
        return True


def weights(prefix):
    return {f"{prefix}/{k}": v.numpy().copy() for k, v in model.policy.state_dict().items()}


envs = make_vec_env(lambda: gym.make("Hopper-v5", max_episode_steps=20), 4, seed=0)
settings = {"n_steps": 128, "batch_size": 512, "n_epochs": 1, "ent_coef": 0.01, "seed": 0}
model = PPO("MlpPolicy", envs, normalize_advantage=False, device="cpu", **settings)
_, recorder = model._setup_learn(512, Recorder())
model.collect_rollouts(envs, recorder, model.rollout_buffer, 128)

buffer = model.rollout_buffer
names = ("reward", "terminated", "truncated", "next_observation")
saved = dict(zip(names, map(np.array, zip(*recorder.steps, strict=True)), strict=True))
saved |= {"observation": np.float32(buffer.observations), "action": buffer.actions.copy()}
saved |= {"advantage": buffer.advantages.copy(), "target": buffer.returns.copy()} | weights("old")
with torch.no_grad():
    for parameter in model.policy.parameters():
        parameter += 0.03 * torch.randn_like(parameter)
saved |= weights("new")
model.train()
np.savez(sys.argv[1], **saved, **model.logger.name_to_value)
