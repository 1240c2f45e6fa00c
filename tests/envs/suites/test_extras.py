import sys
import tomllib

import pytest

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
    assert f"-m pip install 'rlrun[{extra}]'" in refused(f"env={env}")
    assert extra in EXTRAS
