import pytest

from rlrun.sampling.workers import forker, pool
from rlrun.sampling.workers.spawner import WorkerSpawner


class Lasting(WorkerSpawner):
    """Stays open when a sampler closes, so that the tests import torch once between them."""

    def close(self):
        pass


@pytest.fixture(scope="session")
def lasting():
    spawner = Lasting(forker.main)
    yield spawner
    WorkerSpawner.close(spawner)


@pytest.fixture
def quick_start(lasting, monkeypatch):
    monkeypatch.setattr(pool, "WorkerSpawner", lambda main: lasting)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
