import pytest

from rlrun.sampling.workers import process
from rlrun.sampling.workers.launcher import Launcher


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
