"""Demonstrated actions may overshoot their space, but may not be in other units."""

import numpy as np
import pytest

from tests.support import TINY, refused, train
from tests.toys import expert, toy

RNG = np.random.default_rng(0)
TORQUE = 2 * np.sin(np.arange(400) / 9)


def cloning(actions, **more):
    """The words for a file of these actions, on Pendulum, whose bounds are -2 and 2."""
    ends = np.arange(len(actions)) % 100 == 99
    arrays = {"observation": np.zeros((len(actions), 3)), "action": actions[:, None]}
    np.savez("mine.npz", format_version=1, terminated=ends, truncated=ends, **arrays, **more)
    return "algo=bc", "env=pendulum", "algo.expert=mine.npz", *TINY


@pytest.mark.parametrize(
    "actions",
    [np.degrees(TORQUE), 10 * TORQUE, 128 + 60 * TORQUE, (4 * TORQUE).clip(-4, 4), TORQUE / 57],
    ids=["degrees", "tenfold", "bytes", "other bounds", "sliver"],
)
def test_a_file_in_other_units_is_refused_with_the_figures(actions):
    figures = f"runs from {actions.min():.3g} to {actions.max():.3g}, and the environment's from -2"
    assert figures in refused(*cloning(actions))


def test_a_gaussians_unclipped_draws_are_taken():
    train(*cloning(2 * np.sign(TORQUE) + RNG.normal(0, 2, 400)))


def test_slight_actions_are_taken_from_a_file_that_states_its_bounds():
    train(*cloning(TORQUE / 57, action_bounds=[[-2.0], [2.0]]))


@pytest.mark.parametrize("name", ["degrees", "other_limits"])
def test_a_function_in_other_units_is_refused(name):
    assert "other units" in refused("algo=bc", *toy("Dial"), expert(name), *TINY)


def test_a_function_may_count_on_the_clipping():
    train("algo=bc", *toy("Dial"), expert("eager"), *TINY)
    train("experiment=bc_point", "env.kwargs.random_start=true", "algo.update_epochs=1", *TINY)
