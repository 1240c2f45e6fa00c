"""What the screen says of how a run is going."""

import math

import numpy as np
import pytest

from rlrun.run.loggers.diagnosis import diagnose
from rlrun.run.loggers.view import with_spread


def rows(returns, **metrics):
    return [{"steps": 2000 * i, "return_mean": x, **metrics} for i, x in enumerate(returns, 1)]


FLAT = np.tile([9.0, 11.0], 20).tolist()


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        (rows([-200.0] * 40), "the same return"),
        (rows(FLAT, kl=0.5), "Lower algo.lr"),
        (rows(FLAT, kl=1e-9), "Raise algo.lr"),
        (rows(FLAT, explained_variance=0.0), "not observed"),
        (rows(FLAT, kl=0.01), "more steps"),
    ],
)
def test_a_flat_run_gets_a_likely_cause(history, cause):
    assert cause in diagnose(history)


def test_a_run_that_has_learned_or_has_just_begun_gets_none():
    assert diagnose(rows([20.0, 100.0, *[500.0] * 38], kl=0.5)) is None
    assert diagnose(rows(FLAT[:10], kl=0.5)) is None


def test_the_spread_is_that_of_the_gaussian():
    entropy = sum(math.log(2 * math.pi * math.e * std**2) / 2 for std in (0.1, 0.4))
    assert with_spread({"entropy": entropy}, 2)["action_spread"] == pytest.approx(0.2)
