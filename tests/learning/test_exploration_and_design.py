import numpy as np
import pytest

import rlrun
from rlrun.envs.builtin.mass_spring import BEST_LENGTH
from tests.support import column, train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(3))
def test_go_explore_opens_montezumas_first_door_and_its_file_replays(seed):
    pytest.importorskip("ale_py", reason="scripts/test-suites installs it")
    run = train("experiment=go_explore_montezuma", f"seed={seed}", "stop.return_recent=400")
    with rlrun.load_policy(run).make_env() as env, np.load(run / "best_trajectory.npz") as saved:
        env.reset(seed=int(saved["seed"][0]))
        score = sum(env.step(action)[1] for action in saved["action"])
    print(f"SCORE {score} after {column(run, 'steps')[-1]:,.0f} steps")
    assert score == column(run, "return_mean")[-1] >= 400


@pytest.mark.parametrize("seed", range(6))  # the recipe was tuned with 0 to 2 in view
def test_the_bar_ends_near_its_best_length(seed):
    first, *_, last = column(train("experiment=ppo_mass_spring", f"seed={seed}"), "hardware/sum")
    print(f"SCORE from {first} to {last}")
    assert abs(last - BEST_LENGTH) < 0.02 < abs(first - BEST_LENGTH)
