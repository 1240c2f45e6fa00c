from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.data.replay import ReplayBuffer
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.types import Batch
from tests.support import checkpoints, train

ACTION = ActionCodec(Box(-1, 1, (1,)), 1.0)
SPACES = Spaces(ObservationCodec(Box(-np.inf, np.inf, (1,)), ACTION), ACTION)


def stream(rng, steps, n_envs):
    """Every observation is a number of its own. Some episodes are dropped without an ending."""
    shape = (steps, n_envs)
    terminated, truncated, dropped = rng.random((3, *shape)) < 0.1
    first = np.roll(terminated | truncated | dropped, 1, axis=0)
    first[0] = True
    number = np.arange(1, steps * n_envs + 1, dtype=np.float32).reshape(shape)
    goes_on = ~np.roll(first, -1, axis=0)
    return Batch(
        observation=number[..., None],
        action=-number[..., None],
        reward=rng.integers(10, size=shape).astype(float),
        next_observation=np.where(goes_on, number + n_envs, number + 0.5)[..., None],
        terminated=terminated,
        truncated=truncated,
        step=(~first).astype(int),
        valid=np.ones(shape, bool),
        state=np.zeros((*shape, 0)),
        next_state=np.zeros((*shape, 0)),
        score=np.zeros(shape),
        success=np.full(shape, np.nan),
        info={},
    )


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    n_envs=st.integers(1, 3),
    capacity=st.integers(1, 200),
    piece=st.integers(1, 40),
    n_step=st.integers(1, 4),
)
def test_samples_equal_a_walk_through_the_original_steps(seed, n_envs, capacity, piece, n_step):
    rng = np.random.default_rng(seed)
    whole, replay = stream(rng, 40, n_envs), ReplayBuffer(SPACES, capacity)
    for t in range(0, 40, piece):
        replay.add(whole.map(lambda array, t=t: array[t : t + piece]))
        saved, replay = replay.state_dict(), ReplayBuffer(SPACES, capacity)
        replay.load_state_dict(saved)

    sample = replay.sample(100, rng, n_step=n_step, discount=0.5, scale=lambda reward: 2 * reward)
    for observation, action, reward, after, discount in zip(*sample[:5], strict=True):
        start, env = divmod(int(observation) - 1, n_envs)
        assert start >= 40 - max(4, capacity // n_envs)
        end = start
        while end + 1 < min(40, start + n_step) and whole.step[end + 1, env]:
            end += 1
        rewards = whole.reward[start : end + 1, env]
        assert action == -observation
        assert reward == sum(2 * r * 0.5**k for k, r in enumerate(rewards))
        assert after.item() == whole.next_observation[end, env].item()
        assert discount == (0 if whole.terminated[end, env] else 0.5 ** len(rewards))


def test_no_transition_crosses_a_gap_between_batches():
    rng = np.random.default_rng(0)
    whole, replay = stream(rng, 40, 2), ReplayBuffer(SPACES, 1000)
    for t in range(1, 40, 4):
        replay.add(whole.map(lambda array, t=t: array[t : t + 2]))
    sample = replay.sample(500, rng, n_step=1, discount=1, scale=abs)
    index = sample.observation.long().numpy().ravel() - 1
    np.testing.assert_array_equal(
        sample.next_observation, whole.next_observation.reshape(-1, 1)[index]
    )


def test_every_valid_step_is_as_likely_as_another():
    rng = np.random.default_rng(0)
    batch, replay = stream(rng, 10, 2), ReplayBuffer(SPACES, 1000)
    batch.valid[3:, 1] = False
    replay.add(batch)
    sample = replay.sample(13_000, rng, n_step=1, discount=1, scale=abs)
    seen, counts = np.unique(sample.observation, return_counts=True)
    assert seen.tolist() == batch.observation[batch.valid].ravel().tolist()
    assert counts == pytest.approx(1000, rel=0.15)


def test_the_checkpoint_is_as_large_as_the_data_and_not_the_capacity():
    words = ["algo=td3", "env=point", "total_steps=5000", "batch_size=5000", "sampler.n_envs=10"]
    data = 5000 * 4 * (3 + 2 + 1)
    assert data < Path(checkpoints(train(*words))[-1], "algorithm.pt").stat().st_size < 1.2 * data
