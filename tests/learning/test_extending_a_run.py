"""A finished run's step size has fallen to zero. A longer budget raises it again."""

import pytest

from tests.support import column, evaluate, train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("algo", ["ppo", "trpo"])
@pytest.mark.parametrize("seed", [21, 22])
def test_an_extended_run_goes_on_learning_without_a_collapse(algo, seed):
    run = train(f"algo={algo}", "env=half_cheetah", "~tuned", "total_steps=100000", f"seed={seed}")
    before, played = evaluate(run)["return_mean"], column(run, "return_mean")
    train(f"resume={run}", "total_steps=250000")
    after, later = evaluate(run)["return_mean"], column(run, "return_mean")[len(played) :]
    print(f"SCORE {algo} {seed}: {before:.0f} to {after:.0f}; {played[-1]:.0f}, {min(later):.0f}")
    assert after > 1.2 * before > 0
    assert min(later) > 0.7 * played[-1]
