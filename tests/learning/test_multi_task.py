"""For Meta-World: .venv-mujoco3/bin/python -m pytest -m slow tests/learning/test_multi_task.py"""

import pytest

from tests.support import score

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", range(3))]


def test_one_policy_reaches_both_goals(seed):
    result = score("experiment=trpo_multi_point", f"seed={seed}")
    assert result["task/left/success_rate"] == result["task/right/success_rate"] == 1


def test_ppo_learns_meta_worlds_reach(seed):
    pytest.importorskip("metaworld", reason="scripts/test-suites installs it in .venv-mujoco3")
    assert score("algo=ppo", "env=metaworld", f"seed={seed}", episodes=50)["success_rate"] > 0.8
