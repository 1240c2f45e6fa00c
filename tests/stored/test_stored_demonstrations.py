"""A demonstration file of each format opens for ever. Never change one that has been released.

format_1.npz holds two episodes of `rlrun.experts:point`, with the goal at (1, 1).
"""

from pathlib import Path

import numpy as np
import pytest

from rlrun.data.demonstrations import FORMAT_VERSION
from tests.support import TINY, assembled


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_file_means_what_it_did(version):
    path = Path(__file__).with_name("demonstrations") / f"format_{version}.npz"
    words = ["algo=bc", "env=point", f"algo.expert={path}", "env.action_scale=2", *TINY]
    with assembled(*words) as (bc, *_):
        steps = np.tile(np.arange(len(bc.demonstrations.step) // 2), 2)
        assert len(steps) in (18, 20)
        assert bc.demonstrations.step.tolist() == steps.tolist()
        assert bc.demonstrations.observation[:, 0] == pytest.approx(steps / 10, abs=1e-6)
        assert bc.demonstrations.action == pytest.approx(np.full((len(steps), 2), 2), abs=1e-4)
