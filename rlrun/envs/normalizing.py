"""What is done about Gymnasium's wrappers that normalise observations and rewards."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from rlrun.envs.checks import Checked
from rlrun.envs.info import OWN
from rlrun.envs.wrappers import Env, FrameSkip, as_number, layers, only_copies
from rlrun.types import Array

RAW_REWARD = f"{OWN}raw_reward"  # the key in `info`


def hand_over_observations(env: Env) -> bool:
    """Make `NormalizeObservation` pass raw values on, for the policy's own normaliser.

    Each instance keeps statistics of its own, and would show one policy differently scaled values.
    Returns whether it did. It cannot if a wrapper above relies on the scale, other than to clip.
    """
    clipping: list[Env] = []
    for layer in layers(env):
        if type(layer) is wrappers.NormalizeObservation and layer.update_running_mean:
            for each in (layer, *clipping):
                vars(each)["observation"] = as_float32
            return True
        if _only_clips(layer):
            clipping.append(layer)
        elif not _is_scale_free(layer):
            break
    return False


def as_float32(observation: Any) -> Array:
    return np.array(observation, np.float32)


def is_idle(layer: Env) -> bool:
    """Whether `hand_over_observations` has taken its work."""
    return vars(layer).get("observation") is as_float32


# What these do to an observation does not depend on its scale.
_SCALE_FREE = (
    *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, Checked, FrameSkip),
    *(wrappers.RecordEpisodeStatistics, wrappers.RecordVideo, wrappers.NormalizeReward),
    *(wrappers.FlattenObservation, wrappers.ReshapeObservation, wrappers.FrameStackObservation),
    *(wrappers.TimeAwareObservation, wrappers.DelayObservation),
)


def _is_scale_free(layer: Env) -> bool:
    methods = {(type(layer).step, type(layer).reset)}
    plain = {(kind.step, kind.reset) for kind in (gym.RewardWrapper, gym.ActionWrapper)}
    return type(layer) in _SCALE_FREE or only_copies(layer) or methods <= plain


def _only_clips(layer: Env) -> bool:
    """To a few standard deviations or more, as the policy's normaliser does too."""
    if not isinstance(layer, gym.ObservationWrapper) or only_copies(layer):
        return False
    shape, below = layer.env.observation_space.shape, layers(layer.env)
    if shape is None or not any(type(each) is wrappers.NormalizeObservation for each in below):
        return False
    try:
        usual, huge = (
            [layer.observation(np.full(shape, sign * size, np.float32)) for sign in (-1, 1)]
            for size in (3, 1e6)
        )
        return np.array_equal(usual, [np.full(shape, -3), np.full(shape, 3)]) and (
            np.abs(huge).max() < 1e3
        )
    except Exception:  # it does more than clip, and needs an episode for that
        return False


def with_raw_rewards(env: Env) -> Env:
    """Learning still sees what `NormalizeReward` gives. The logs get what it was given."""
    scalers = [layer for layer in layers(env) if isinstance(layer, wrappers.NormalizeReward)]
    if not scalers:
        return env
    scalers[-1].env = meter = _Meter(scalers[-1].env)
    return RawRewards(env, meter)


def raw_rewards(reward: Array, info: Any) -> Array:
    """Rewards [B] as they count in a return."""
    if (raw := info.get(RAW_REWARD)) is None:
        return reward
    return np.where(np.isnan(raw), reward, raw)


class _Meter(gym.RewardWrapper[Any, Any]):
    total = 0.0

    def reward(self, reward: Any) -> Any:
        self.total += as_number(reward)
        return reward


class RawRewards(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, meter: _Meter) -> None:
        super().__init__(env)
        self._meter = meter

    def step(self, action: Any) -> Any:
        self._meter.total = 0.0
        *outcome, info = self.env.step(action)
        return *outcome, {**info, RAW_REWARD: self._meter.total}
