"""Imitators come near their expert, and a frozen policy is steered to a goal that it never saw."""

import pytest

from tests.support import evaluate, score, train

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", [0, 1, 2])]


def test_bc_and_gail_close_the_gap_on_pendulum(seed):
    def result(*words):
        run = train("env=pendulum", f"seed={seed}", *words)
        mean = evaluate(run, "--episodes=200", "--seed=100")["return_mean"]
        print(f"SCORE {words[0]} seed={seed}: {mean}")
        return mean

    random = result("algo=nop", "n_epochs=1")
    kept = ["checkpoint.every=2", "checkpoint.keep=5", "run_dir=runs/pendulum-expert"]
    gap = result("algo=ppo", *kept) - random
    assert gap > 900
    assert result("algo=bc", "algo.expert=runs/pendulum-expert") - random >= 0.9 * gap
    assert result("experiment=gail_pendulum") - random >= 0.8 * gap


def test_the_embedded_policy_reaches_its_unseen_goal(seed):
    train("experiment=trpo_four_points", f"seed={seed}", "run_dir=runs/multi-point")
    assert score("experiment=ppo_embedded_point", f"seed={seed}")["success_rate"] == 1
