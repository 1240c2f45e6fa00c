import importlib
import sys
from pathlib import Path

import pytest

from rlrun.errors import InputError
from rlrun.sampling.workers import user_files
from rlrun.sampling.workers.user_files import UserFiles


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("x = 1")


def test_the_users_folders_are_sent_without_runs_environments_or_hidden_files(
    tmp_path, monkeypatch
):
    sent = ["work/data/map.txt", "work/near/near_at_hand.py", "lib/far_away/__init__.py"]
    write(*sent, "unused/other.py", "work/.env", "work/.git/config", "work/venv/pyvenv.cfg")
    write("work/runs/one/run.json", "work/runs/one/progress.csv", "work/__pycache__/a.pyc")
    Path("work/data/loop").symlink_to(tmp_path / "work")
    Path("work/broken").symlink_to("nowhere")
    folders = [tmp_path / name for name in ("work/near", "lib", "unused")]
    sys.path += map(str, folders)
    for name in ("near_at_hand", "far_away"):
        monkeypatch.setitem(sys.modules, name, importlib.import_module(name))
    installed = Path(pytest.__file__).parents[1]

    copied = UserFiles(tmp_path / "work", [installed, *folders]).copied()
    places = [
        "rlrun-0/data/map.txt",
        "rlrun-0/near/near_at_hand.py",
        "rlrun-1/far_away/__init__.py",
    ]
    assert copied.files() == {tmp_path / a: Path(b) for a, b in zip(sent, places, strict=True)}
    assert copied.directory == Path("rlrun-0")
    assert copied.import_path == [Path("rlrun-0/near"), Path("rlrun-1")]
    assert not UserFiles(tmp_path, [installed, tmp_path / "unused"]).code_folders()


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_FILES"])
def test_too_much_is_refused(tmp_path, monkeypatch, limit):
    write("a", "b", "c")
    monkeypatch.setattr(user_files, limit, 2)
    with pytest.raises(InputError, match="send_files=false"):
        UserFiles(tmp_path, []).copied().files()
