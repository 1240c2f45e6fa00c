"""Functions of an observation: scripted experts, and Go-Explore's cell functions."""

import numpy as np


def half(observation):
    return [0.5]


def left(observation):
    return -1


def right(observation):
    return np.array([7.0])  # beyond the bound


def homewards(observation):
    return -observation / 2


def stay(observation):
    return 0


def leave(observation):
    return 1


def answer(observation, info):
    return info["answer"]


def greedy(observation, secret):
    return 0


def follow(observation):
    return observation[:1]


def eager(observation):
    return 5 * observation[:1]


def degrees(observation):
    return np.degrees(observation[:1])


def other_limits(observation):
    return np.clip(5 * observation[:1], -3, 3)


def digits_right(observation, env):
    return {"right": np.int64(env.unwrapped.right)}


def not_plain(observation):
    return object()


def lean(observation):
    return observation[2] > 0
