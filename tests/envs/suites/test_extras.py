import shlex
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, refused

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize(
    ("env", "module", "extra"),
    [
        ("atari", "ale_py", "atari"),
        ("atari", "cv2", "atari"),
        ("bsuite", "bsuite.sweep", "bsuite"),
        ("dm_control", "dm_control.suite", "dm-control"),
        ("fetch", "gymnasium_robotics", "fetch"),
        ("metaworld", "metaworld.env_dict", "metaworld"),
        ("minigrid", "minigrid", "minigrid"),
        ("retro", "stable_retro", "retro"),
    ],
)
def test_a_missing_extra_gives_its_install_command(monkeypatch, env, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    python, *words = shlex.split(refused(f"env={env}").splitlines()[-1])
    assert (python, words[:3]) == (sys.executable, ["-m", "pip", "install"])
    assert set(map(Requirement, words[3:])) == set(map(Requirement, EXTRAS[extra]))


def test_no_extra_that_a_message_names_needs_rlrun_from_an_index():
    assert [name for name, packages in EXTRAS.items() if "rlrun" in str(packages)] == ["dev"]
