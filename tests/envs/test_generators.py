import random
import subprocess
import sys

import numpy as np
import torch

from rlrun.envs.generators import GlobalGenerators
from tests.support import TINY, table, train
from tests.toys import toy


def draw():
    return random.gauss(), np.random.normal(), torch.rand(1).item()


def test_borrowing_seeds_them_and_then_leaves_no_trace():
    generators = GlobalGenerators()
    with generators.borrowed(1):
        expected = [draw(), draw()]
    with generators.borrowed(1):
        first = draw()
        with generators.borrowed(2):
            assert not set(draw()) & {*expected[0], *expected[1]}
        assert [first, draw()] == expected


def test_the_seed_fixes_an_environment_that_draws_globally():
    first, second = (train(*toy("GlobalNoise"), "algo=trpo", *TINY) for _ in range(2))
    assert table(first) == table(second)


def test_a_gpus_generator_is_left_alone(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    with GlobalGenerators().borrowed(1):
        assert seeds == []


def test_a_process_without_torch_stays_without():
    script = """
import sys
from rlrun.envs.generators import GlobalGenerators
with GlobalGenerators().borrowed(1):
    pass
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
