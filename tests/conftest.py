import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from rlrun.sampling.workers.ray_driver import loopback_only

pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all of torch again
    gc.set_threshold(20_000)  # composing a config makes objects by the thousand


@pytest.fixture(autouse=True, scope="session")
def with_an_empty_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


@pytest.fixture(autouse=True)
def ray_stays_on_loopback(request, monkeypatch):
    """Ray contacts cloud metadata addresses unless it is told not to, and tests take no chance."""
    if not request.node.get_closest_marker("ray"):
        yield
        return
    if [name for name, card in psutil.net_if_stats().items() if card.isup] != ["lo"]:
        pytest.fail("Ray's tests run only where loopback is the one network. Use scripts/test-ray.")
    folder = Path(tempfile.mkdtemp(dir="/tmp"))  # short enough for Ray's sockets
    (folder / "ray").mkdir()
    for name, value in (loopback_only(folder) | {"RAY_TMPDIR": os.fspath(folder)}).items():
        monkeypatch.setenv(name, value)
    yield
    shutil.rmtree(folder, ignore_errors=True)
