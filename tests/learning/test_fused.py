"""Fused updates learn as well as autograd. The other learning checks all take the fused path."""

from statistics import fmean, variance

import pytest

from tests.support import score

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("algo", ["ppo", "trpo"])
def test_on_half_cheetah(algo):
    words = [f"algo={algo}", "env=half_cheetah", "~tuned", "total_steps=200_000"]
    fused, plain = (
        [score(*words, f"fused={flag}", f"seed={seed}")["return_mean"] for seed in range(3)]
        for flag in (True, False)
    )
    standard_error = ((variance(fused) + variance(plain)) / 3) ** 0.5
    assert fmean(fused) >= fmean(plain) - 3 * standard_error
    assert min(fused) > 0  # an untrained policy earns about -1
