import pytest

from tests.support import ROOT, score

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", [21, 22, 23])]


def test_the_example_robot_walks(seed):
    words = ["--config-dir", str(ROOT / "docs/robot"), "env=quadruped", f"seed={seed}"]
    assert score(*words)["return_mean"] > 210


def test_mappo_spreads_its_agents(seed):
    assert score("algo=mappo", "env=pettingzoo", f"seed={seed}", episodes=100)["return_mean"] > -15
