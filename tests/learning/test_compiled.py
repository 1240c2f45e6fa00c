"""Compiled updates learn as well as eager ones."""

from statistics import fmean, variance

import pytest

from tests.support import column, train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("algo", ["ppo", "trpo"])
def test_on_half_cheetah(algo):
    """By the training return. This early, that of the likeliest actions swings by hundreds."""

    def final_return(*words):
        run = train(f"algo={algo}", "env=half_cheetah", "~tuned", "total_steps=200_000", *words)
        first, *_, last = column(run, "return_recent")
        print(f"SCORE {algo} {' '.join(words)}: from {first:.0f} to {last:.0f}")
        assert last > first + 50
        return last

    fused, plain = (
        [final_return(f"fused={flag}", f"seed={seed}") for seed in range(3)]
        for flag in (True, False)
    )
    standard_error = ((variance(fused) + variance(plain)) / 3) ** 0.5
    assert fmean(fused) >= fmean(plain) - 3 * standard_error
