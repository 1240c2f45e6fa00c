import random

import numpy as np
import pytest

from rlrun.envs.generators import GlobalGenerators
from rlrun.maths.seeds import Stream, derive_seed
from rlrun.sampling.evaluation import Evaluator
from tests.support import assembled
from tests.toys import toy
from tests.toys.walks import Walk


def evaluate(words, **options):
    with assembled(*words) as (algorithm, _, env):
        settings = {"seed": 0, "n_envs": 4, "episodes": 10, "stochastic": False} | options
        before = GlobalGenerators().state_dict()
        first = Evaluator(env=env, **settings)(algorithm.policy)
        assert GlobalGenerators().state_dict() == before
        random.random(), np.random.random()
        assert Evaluator(env=env, **settings)(algorithm.policy) == first
        return first


@pytest.mark.parametrize("n_envs", [1, 4, 64])
def test_short_episodes_are_not_favoured(n_envs):
    """The result is that of the episodes that the seeds name, however soon any of them ends."""
    env, lengths = Walk([2, 200]), []
    for number in range(10):
        episode, index = divmod(number, n_envs)
        env.reset(
            seed=derive_seed(derive_seed(0, Stream.EVALUATION), Stream.EPISODE, index, episode)
        )
        lengths.append(env.length)
    assert set(lengths) == {2, 200}
    result = evaluate(toy("Walk", lengths="[2,200]"), n_envs=n_envs)
    assert result["length_mean"] == np.mean(lengths)


def test_it_repeats_even_on_global_generators_and_depends_on_seed_and_sampling():
    results = [
        evaluate(toy("SavesItselfWithGlobalNoise"), **options)
        for options in ({}, {"seed": 1}, {"stochastic": True})
    ]
    assert len({result["return_mean"] for result in results}) == 3
