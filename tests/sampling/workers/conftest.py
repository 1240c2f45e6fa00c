import os
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest

from rlrun.sampling.workers import process
from rlrun.sampling.workers.launcher import Launcher
from rlrun.sampling.workers.ray_driver import loopback_only


class Lasting(Launcher):
    """Stays open when a sampler closes, so that the tests import torch once between them."""

    def close(self):
        pass


@pytest.fixture(scope="session")
def lasting():
    launcher = Lasting("rlrun.sampling.workers.forker", None)
    yield launcher
    Launcher.close(launcher)


@pytest.fixture
def quick_start(lasting, monkeypatch):
    monkeypatch.setattr(process, "Launcher", lambda module, options: lasting)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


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
