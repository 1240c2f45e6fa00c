"""PPO learns each suite's standard first task, with nothing typed but the names."""

import pytest

from tests.support import score

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", range(3))]
MISSING = "needs the suite's extra; scripts/test-suites installs them all"


def test_minigrid_empty_8x8(seed):
    pytest.importorskip("minigrid", reason=MISSING)
    # The shortest way takes 11 steps and earns 0.961; wandering earns about 0.1.
    assert score("algo=ppo", "env=minigrid", f"seed={seed}")["return_mean"] > 0.95


def test_bsuite_catch(seed):
    pytest.importorskip("bsuite", reason=MISSING)
    assert score("algo=ppo", "env=bsuite", f"seed={seed}", episodes=100)["return_mean"] == 1


def test_dm_control_cartpole_swing_up(seed):
    pytest.importorskip("dm_control", reason=MISSING)
    assert score("algo=ppo", "env=dm_control", f"seed={seed}", episodes=10)["return_mean"] > 600
