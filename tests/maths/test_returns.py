import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlrun.maths.returns import advantages, explained_variance, running_returns


@given(st.integers(0, 1000), st.floats(0, 1), st.floats(0, 1))
def test_advantages_equal_the_sum_that_defines_them(seed, discount, gae_lambda):
    rng = np.random.default_rng(seed)
    reward, value, next_value = rng.normal(size=(3, 12, 2))
    terminated, truncated = rng.random((2, 12, 2)) < 0.15
    done = terminated | truncated

    expected = np.zeros((12, 2))
    for t, env in np.ndindex(12, 2):
        for k in range(t, 12):
            future = 0 if terminated[k, env] else next_value[k, env]
            error = reward[k, env] + discount * future - value[k, env]
            expected[t, env] += (discount * gae_lambda) ** (k - t) * error
            if done[k, env]:
                break

    result = advantages(
        reward=reward,
        value=value,
        next_value=next_value,
        terminated=terminated,
        done=done,
        discount=discount,
        gae_lambda=gae_lambda,
    )
    np.testing.assert_allclose(result, expected, atol=1e-12)


def test_running_returns_go_on_from_the_last_batch_and_start_anew_with_an_episode():
    first = np.array([[False], [False], [True], [False]])
    result = running_returns(
        reward=np.ones((4, 1)), first=first, previous=np.array([4.0]), discount=0.5
    )
    assert result[:, 0].tolist() == [3, 2.5, 1, 1.5]


def test_explained_variance():
    target = np.array([0.0, 2.0, 4.0])
    assert explained_variance(target + 7, target) == 1
    assert explained_variance(target / 2, target) == pytest.approx(0.75)
    assert explained_variance(target, np.ones(3)) == 0
