"""`log.trackers`, on the real packages: W&B offline, and MLflow on a local database."""

import json
import signal
from pathlib import Path

import filelock
import pytest

from tests.run.helpers import signalled, small
from tests.sampling.support import wait_until
from tests.support import cli, column, table, train

pytestmark = pytest.mark.suite

BOTH = "log.trackers=[wandb,mlflow]"
SECRET = "hunter2-hunter2"
SOURCE = """
from gymnasium.envs.classic_control import CartPoleEnv

def make(api_key=None, render_mode=None):
    return CartPoleEnv(render_mode=render_mode)
"""


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")


def wandb_records(run):
    """Each is a header of seven bytes and a message, in blocks of 32 KiB (LevelDB's log)."""
    from wandb.proto.wandb_internal_pb2 import Record

    (file,) = Path(run).glob("trackers/wandb/offline-run-*/*.wandb")
    data, at, message = file.read_bytes(), 7, b""
    while at < len(data):
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        message, at = message + data[at + 7 : at + 7 + size], at + 7 + size
        at += room if (room := -at % 32768) < 7 else 0
        if kind in (1, 4):
            yield Record.FromString(message)
            message = b""


def wandb_rows(run):
    histories = (record.history for record in wandb_records(run) if record.HasField("history"))
    return [
        {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in each.item}
        for each in histories
    ]


def mlflow_runs():
    import mlflow

    client = mlflow.MlflowClient()
    return client, client.search_runs([client.get_experiment_by_name("rlrun").experiment_id])


def test_a_killed_and_resumed_run_shows_each_step_once_and_no_secret():
    Path("pole.py").write_text(SOURCE)
    env = "env=gym", "env.id=pole.py:make", f"env.kwargs.api_key={SECRET}"
    words = small(*env, BOTH, "n_epochs=6", "checkpoint.every=3", "run_dir=run", env="cartpole")
    words += ["log.video_every=6", "env.max_episode_length=10"]
    signalled("rlrun.run.loop.Loop._train_epoch", 6, signal.SIGKILL, *words)
    assert column("run", "epoch") == [1, 2, 3, 4, 5]
    for name in ("wandb", "mlflow"):  # whose processes outlive it, to finish what they had
        wait_until(lambda: Path(f"run/trackers/.{name}.lock").exists())  # noqa: B023
        with filelock.FileLock(f"run/trackers/.{name}.lock", timeout=120):
            pass
    result = cli("resume=run", "trust=true")
    assert (result.status, result.err) == (0, "")

    logged = list(zip(column("run", "steps"), column("run", "entropy"), strict=True))
    rows = wandb_rows("run")
    assert [(row["_step"], row["entropy"]) for row in rows] == logged
    assert any(name.startswith("video") for name in rows[-1])
    client, (tracked,) = mlflow_runs()
    history = client.get_metric_history(tracked.info.run_id, "entropy")
    assert sorted((point.step, point.value) for point in history) == logged
    assert (tracked.info.status, tracked.data.params["env.kwargs.api_key"]) == ("FINISHED", "***")
    assert len(client.list_artifacts(tracked.info.run_id, "videos")) == 1
    files = [Path("mlflow.db"), *(p for p in Path("run/trackers").rglob("*") if p.is_file())]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_a_sweep_is_a_group():
    train("-m", *small(BOTH, "seed=0,1", "run_dir=pair", env="cartpole"))
    begun = [
        r.run for job in Path("pair").glob("seed*") for r in wandb_records(job) if r.HasField("run")
    ]
    assert {run.run_group for run in begun} == {"pair"}
    assert len({run.run_id for run in begun}) == 2
    _, runs = mlflow_runs()
    (parent,) = [run.info.run_id for run in runs if run.info.run_name == "pair"]
    assert [run.data.tags.get("mlflow.parentRunId") for run in runs].count(parent) == 2


def test_a_tracker_that_fails_leaves_the_run_as_it_would_be(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://nothing")
    result = cli(*small("log.trackers=[mlflow]", "run_dir=run", env="cartpole"))
    assert result.status == 0
    assert "The mlflow tracker has failed" in result.err
    assert table("run") == table(train(*small(env="cartpole")))
