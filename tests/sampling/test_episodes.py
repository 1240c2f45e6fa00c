from types import SimpleNamespace

import numpy as np
import pytest

from rlrun.sampling.episodes import Episode, EpisodeReader, summarise


def steps(numbers, info):
    """Of one environment, whose episodes last 3 steps and pay 1 for each."""
    step = np.array(numbers)[:, None]
    return SimpleNamespace(
        step=step,
        reward=np.ones(step.shape),
        score=step + 1.0,
        done=step == 2,
        valid=np.ones(step.shape, bool),
        info={key: np.array(values, float)[:, None] for key, values in info.items()},
    )


@pytest.mark.parametrize(("key", "expected"), [("success", [1, 0, 1]), ("is_success", [0, 0, 1])])
@pytest.mark.parametrize("cut", range(1, 9))
def test_success_is_counted_as_each_suite_does_across_batches_and_resumes(key, expected, cut):
    numbers, flags = [0, 1, 2] * 3, [0, 1, 0, 0, 0, 0, 0, 0, 1]
    reader, heir = EpisodeReader(), EpisodeReader()
    episodes = reader.read(steps(numbers[:cut], {key: flags[:cut]}))
    heir.load_state_dict(reader.state_dict())
    episodes += heir.read(steps(numbers[cut:], {key: flags[cut:]}))
    assert episodes == [Episode(3.0, 3, success) for success in expected]


def test_a_summary_has_only_what_is_known():
    assert summarise([]) == {}
    plain = [Episode(1.0, 2, None), Episode(4.0, 6, None)]
    assert summarise(plain) == {"return_mean": 2.5, "length_mean": 4}
    assert summarise([*plain, Episode(0, 1, 1.0), Episode(0, 1, 0.0)])["success_rate"] == 0.25
