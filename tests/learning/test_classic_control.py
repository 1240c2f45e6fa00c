"""Each algorithm, with nothing typed but the seed, solves the classic tasks within a budget."""

import pytest

from tests.support import score

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", [0, 1, 2])]

ON_POLICY = ["trpo", "ppo", "vpg", "npo", "tnpg", "a2c", "ppo_penalty", "erwr", "reps"]


def reaches(least, steps, *words):
    result = score(*words)
    assert result["return_mean"] >= least
    assert result["steps"] <= steps


@pytest.mark.parametrize("algo", ON_POLICY)
def test_cartpole(algo, seed):
    least = 400 if algo in ("erwr", "reps") else 475
    steps = 200_000 if algo in ("trpo", "ppo") else 1_000_000
    reaches(least, steps, f"algo={algo}", "env=cartpole", f"seed={seed}")


@pytest.mark.parametrize("algo", ON_POLICY)
def test_inverted_pendulum(algo, seed):
    least = 500 if algo in ("erwr", "reps") else 950
    reaches(least, 1_000_000, f"algo={algo}", "env=inverted_pendulum", f"seed={seed}")


@pytest.mark.parametrize(("algo", "steps"), [("ppo", 300_000), ("sac", 20_000), ("td3", 20_000)])
def test_pendulum(algo, steps, seed):
    reaches(-200, steps, f"algo={algo}", "env=pendulum", f"seed={seed}")


@pytest.mark.parametrize("algo", ["ppo", "a2c"])
def test_identity(algo, seed):
    reaches(90, 50_000 + 2048, f"experiment={algo}_identity", f"seed={seed}")
