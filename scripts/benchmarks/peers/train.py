"""One job in one of rlrun's peers: train.py JOB LIBRARY ENVS THREADS WARM_STEPS TIMED_STEPS.

ENVS is EnvPool, DummyVecEnv or SubprocVecEnv. The first steps, in which JAX compiles, are left out
of the time. The peer logs to a CSV file, and saves no checkpoint.
"""

import importlib
import json
import sys
import time

import torch
from stable_baselines3.common import vec_env
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.logger import configure

PASSES = {"n_steps": 256, "n_epochs": 10}
REPLAY = {"learning_starts": 500, "batch_size": 256, "policy_kwargs": {"net_arch": [256, 256]}}


def environments(kind, name, size=8, **options):
    if kind != "EnvPool":
        return make_vec_env(name, size, 0, env_kwargs=options, vec_env_cls=getattr(vec_env, kind))
    from pool import Pool  # only here, or it would count in the memory of the others

    return vec_env.VecMonitor(Pool(name, size, **options))


def trpo(library, kind):
    """The critic gets one pass, its nearest to a linear baseline."""
    envs = environments(kind, "Swimmer-v5", max_episode_steps=500)
    return library.TRPO(
        "MlpPolicy",
        vec_env.VecNormalize(envs, norm_reward=False),
        n_steps=500,
        batch_size=4000,
        n_critic_updates=1,
        sub_sampling_factor=5,
        cg_max_steps=10,
        gae_lambda=0.98,
        policy_kwargs={"net_arch": [32, 32]},
    )


def ppo(library, kind, name="HalfCheetah-v5", minibatch=64):
    envs = vec_env.VecNormalize(environments(kind, name))
    return library.PPO("MlpPolicy", envs, batch_size=minibatch, **PASSES)


def cartpole(library, kind):
    return ppo(library, kind, "CartPole-v1")


def lander(library, kind):
    return ppo(library, kind, "LunarLander-v3", minibatch=128)


def sac(library, kind):
    return library.SAC("MlpPolicy", environments(kind, "HalfCheetah-v5", 1), **REPLAY)


def small_sac(library, kind):
    envs, network = environments(kind, "Pendulum-v1", 1), {"net_arch": [64, 64]}
    return library.SAC("MlpPolicy", envs, batch_size=100, policy_kwargs=network)


def td3(library, kind):
    return library.TD3("MlpPolicy", environments(kind, "HalfCheetah-v5", 1), **REPLAY)


def dqn(library, kind):
    """The RL Zoo's settings for CartPole, once exploration has fallen."""
    return library.DQN(
        "MlpPolicy",
        environments(kind, "CartPole-v1", 1),
        learning_starts=1000,
        batch_size=64,
        train_freq=256,
        gradient_steps=128,
        exploration_fraction=0.001,
        policy_kwargs={"net_arch": [256, 256]},
    )


def tqc(library, kind):
    return library.TQC("MlpPolicy", environments(kind, "HalfCheetah-v5", 1), **REPLAY)


def crossq(library, kind):
    return library.CrossQ("MlpPolicy", environments(kind, "HalfCheetah-v5", 1), **REPLAY)


def lstm(library, kind):
    """One LSTM under both heads, which is the peer's cheapest form."""
    network = {"lstm_hidden_size": 64, "shared_lstm": True, "enable_critic_lstm": False}
    return library.RecurrentPPO(
        "MlpLstmPolicy",
        vec_env.VecNormalize(environments(kind, "CartPole-v1")),
        batch_size=128,
        policy_kwargs=network | {"net_arch": []},
        **PASSES,
    )


def pong(library, kind):
    sticky = {"repeat_action_probability": 0.25}
    if kind == "EnvPool":
        envs = environments(kind, "Pong-v5", reward_clip=True, **sticky)
    else:
        envs = make_atari_env(
            "ale_py:ALE/Pong-v5",
            8,
            0,
            env_kwargs={"frameskip": 1, **sticky},
            vec_env_cls=getattr(vec_env, kind),
        )
        envs = vec_env.VecFrameStack(envs, 4)
    settings = {"learning_rate": 2.5e-4, "clip_range": 0.1, "clip_range_vf": 0.1, "ent_coef": 0.01}
    return library.PPO("CnnPolicy", envs, n_steps=128, batch_size=256, n_epochs=4, **settings)


def main(job, library, kind, threads, warm, timed):
    torch.set_num_threads(int(threads))
    model = globals()[job](importlib.import_module(library), kind)
    model.set_logger(configure(".", ["csv"]))
    model.learn(int(warm))
    before, start = model.num_timesteps, time.perf_counter()
    model.learn(int(timed), reset_num_timesteps=False)
    seconds = time.perf_counter() - start
    model.get_env().close()
    print(json.dumps({"steps": model.num_timesteps - before, "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
