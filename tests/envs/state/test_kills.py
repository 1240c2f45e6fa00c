import subprocess
import sys

import pytest

from tests.support import ROOT

CURRICULUM = [
    *("env=gym", f"env.id={ROOT / 'scripts/benchmarks/carrying_envs.py'}:normalised"),
    *("env.frame_stack=3", "env.max_episode_length=11"),
]


@pytest.mark.long
@pytest.mark.parametrize("words", [["sampler=local"], ["--workers", "env.kwargs.task=Hopper-v5"]])
def test_a_curriculum_under_wrappers_outlives_kills_at_random_moments(words):
    command = [sys.executable, ROOT / "scripts/kills.py", "--kills=6", *CURRICULUM, *words]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "equals the uninterrupted run's" in result.stdout
