"""Running moments, and the normalisation of observations and rewards that rests on them."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import rlrun
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.nets.normalizers import Moments, Preprocessor, RewardScaler
from tests.support import TINY, train
from tests.toys import toy


@settings(max_examples=30)
@given(st.lists(st.integers(1, 50), min_size=1, max_size=6), st.sampled_from([0, 1e3, 1e7]))
def test_moments_equal_numpys_however_the_values_are_split(sizes, offset):
    values = offset + np.random.default_rng(0).normal(size=(sum(sizes), 3)) * [0, 1, 100]
    moments = Moments(3)
    for part in torch.from_numpy(values).split(sizes):
        moments.update(part)
    np.testing.assert_allclose(moments.mean, values.mean(0), rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(moments.variance, values.var(0), rtol=1e-6, atol=1e-12)


def preprocessed(space, normalize, count=50):
    codec = ObservationCodec(space, ActionCodec(spaces.Discrete(2), 1.0))
    space.seed(0)
    observations, rows = [space.sample() for _ in range(count)], codec.empty(count)
    for observation, row in zip(observations, rows, strict=True):
        codec.encode(observation, {}, row)
    inputs = Preprocessor(codec, normalize)
    inputs.update(torch.from_numpy(rows))
    return observations, inputs(torch.from_numpy(rows))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_each_value_and_each_channel_is_standardised(dtype):
    brightest = np.broadcast_to([10, 100, 250], (7, 7, 3)).astype(dtype)
    space = spaces.Tuple([spaces.Box(0, brightest, dtype=dtype), spaces.Box(999, 1001, (2,))])
    observations, (vector, [image]) = preprocessed(space, normalize=True)
    pixels, values = (np.array(part, np.float64) for part in zip(*observations, strict=True))
    pixels = (pixels - pixels.mean((0, 1, 2))) / pixels.std((0, 1, 2))
    np.testing.assert_allclose(image, pixels.transpose(0, 3, 1, 2), atol=1e-3)
    np.testing.assert_allclose(vector, (values - values.mean(0)) / values.std(0), atol=1e-3)


def test_without_normalisation_bytes_are_only_divided_by_255():
    observations, inputs = preprocessed(spaces.Box(0, 255, (3, 8, 8), np.uint8), normalize=False)
    np.testing.assert_allclose(inputs.images[0], np.array(observations) / 255, rtol=1e-6)


def test_a_saved_policy_has_its_own_checkpoints_statistics_frozen():
    run = train(*toy("varied", offset=1000), *TINY, "checkpoint.every=1")
    for epoch in (1, 2):
        policy = rlrun.load_policy(run, checkpoint=epoch, trust=True)
        policy.act(np.zeros(3))
        moments = policy.network.inputs.vector_moments
        assert moments.count == 96 * epoch
        assert moments.mean.tolist() == pytest.approx([1000] * 3, abs=0.3)


def scaler(normalize_reward=True, reward_scale=1.0, reward_clip=None):
    return RewardScaler(
        normalize_reward=normalize_reward, reward_scale=reward_scale, reward_clip=reward_clip
    )


def batch(reward, step):
    return SimpleNamespace(reward=reward, step=step, valid=np.ones(reward.shape, bool))


def test_rewards_are_clipped_then_divided_by_the_spread_of_the_return_then_scaled():
    reward = np.random.default_rng(0).normal(1, 2, size=(40, 2))
    step = np.arange(40)[:, None] % [7, 25]
    rewards = scaler(reward_scale=3.0, reward_clip=2.0)
    for part in (slice(0, 10), slice(10, 40)):  # episodes run on from one batch into the next
        rewards.update(batch(reward[part], step[part]), discount=0.9)
    clipped = reward.clip(-2, 2)
    returns = [
        sum(0.9**k * clipped[t - k, i] for k in range(step[t, i] + 1)) for t, i in np.ndindex(40, 2)
    ]
    np.testing.assert_allclose(rewards(reward), 3 * clipped / np.std(returns))


def test_rare_prizes_keep_their_proportions():
    reward, step = np.zeros((2000, 1)), np.arange(2000)[:, None] % 1000
    reward[999], reward[1999] = 1, 2
    rewards = scaler()
    rewards.update(batch(reward, step), discount=0.99)
    np.testing.assert_allclose(rewards(np.array([0.5, 1, 2])), [2.5, 5, 10])
    saved, rewards = rewards.state_dict(), scaler()
    rewards.load_state_dict(saved)
    rewards.update(batch(reward, step), discount=0.99)
    np.testing.assert_allclose(rewards.replayed(np.array([1.0])), [5])


def test_without_normalisation_rewards_are_only_clipped_and_scaled():
    rewards = scaler(normalize_reward=False, reward_scale=10.0, reward_clip=1.0)
    rewards.update(batch(np.full((3, 1), 5.0), np.arange(3)[:, None]), discount=0.9)
    assert rewards(np.array([-5, 0.5])).tolist() == [-10, 5]


def test_large_rewards_that_differ_little_are_not_clipped_alike():
    reward, rewards = np.array([[1000.0, 1001.0]]), scaler()
    rewards.update(batch(reward, np.zeros((1, 2))), discount=0.9)
    np.testing.assert_allclose(rewards(reward), reward / 1000.5, rtol=1e-6)
