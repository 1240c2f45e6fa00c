import pytest

from rlrun.sampling.workers import pool
from rlrun.sampling.workers.spawner import WorkerSpawner


class Lasting(WorkerSpawner):
    """Stays open when a sampler closes, so that the tests import torch once between them."""

    def close(self):
        pass


@pytest.fixture(scope="session")
def lasting():
    spawner = Lasting("rlrun.sampling.workers.forker", None)
    yield spawner
    WorkerSpawner.close(spawner)


@pytest.fixture
def quick_start(lasting, monkeypatch):
    monkeypatch.setattr(pool, "WorkerSpawner", lambda module, options: lasting)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
