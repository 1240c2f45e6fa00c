"""Stable-Baselines3's defaults under VecNormalize: learn_normalised ALGO ID SEED STEPS EPISODES.

Prints the mean return of the final policy, with its likeliest actions.
"""

import sys

import gymnasium as gym
import torch
from sb3_contrib import TRPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize


def main(algo, name, seed, steps, episodes):
    torch.set_num_threads(1)
    env = make_vec_env(lambda: gym.make(name), seed=int(seed))
    env = VecNormalize(env, norm_obs=isinstance(env.observation_space, gym.spaces.Box))
    kind = {"ppo": PPO, "trpo": TRPO, "sac": SAC, "dqn": DQN}[algo]
    model = kind("MlpPolicy", env, seed=int(seed)).learn(int(steps))
    env.training = False
    env.seed(1000 + int(seed))
    print(evaluate_policy(model, env, n_eval_episodes=int(episodes))[0])  # Monitor's own returns


if __name__ == "__main__":
    main(*sys.argv[1:])
