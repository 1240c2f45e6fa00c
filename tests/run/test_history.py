"""A checkpoint knows what made it, and going on loses none of that."""

from pathlib import Path

import pytest
import yaml

from rlrun.config import keys
from tests.run.test_code import JOB, RESUME, ok, paid, pay, record
from tests.support import checkpoints, cli, column, evaluate, refused, train

PLAIN = [*JOB, "env.id=CartPole-v1"]


def edit(key, value):
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    keys.assign(config, key, value)
    Path("run/config.yaml").write_text(yaml.safe_dump(config))


def epochs(run="run"):
    return [int(path.name[-6:]) for path in checkpoints(run)]


def test_a_checkpoint_holds_the_config_that_made_it():
    train(*PLAIN, "algo.lr=1e-3", "n_epochs=2", "checkpoint.every=1", "checkpoint.keep=all")
    train("resume=run", "algo.lr=1e-9", "n_epochs=3", "eval.episodes=2")
    changes = {"algo.lr": [1e-3, 1e-9], "n_epochs": [2, 3], "eval.episodes": [1, 2]}
    assert record()["history"] == [{"epoch": 2, "steps": 16, "changes": changes}]
    assert [evaluate("run", f"--checkpoint={n}")["episodes"] for n in (2, 3)] == [1, 2]
    train("resume=run/checkpoints/epoch_000001", "run_dir=early")
    assert (column("early", "lr"), record("early")["history"]) == ([1e-3, 1e-3], [])
    train("resume=run", "n_epochs=4", "run_dir=late")
    assert [entry["epoch"] for entry in record("late")["history"]] == [2, 3]


def test_an_edit_to_the_config_is_an_override():
    pay("self.kwargs.get('rate', action)")
    train(*JOB)
    original = Path("run/config.yaml").read_text()
    for key, value in [("policy.activation", "relu"), ("seed", 1), ("sampler.n_envs", 2)]:
        edit(key, value)
        assert f"{key} is" in refused(*RESUME, "n_epochs=2")
        assert f"{key} is" in refused("eval", "run", "--trust")
        Path("run/config.yaml").write_text(original)
    edit("env.kwargs.rate", 5)
    assert paid() == 5
    assert "env.kwargs.rate from unset to 5" in ok("eval", "run", "--trust").err
    assert "env.kwargs.rate is" in refused(*RESUME, "n_epochs=2")
    Path("run/config.yaml").write_text(original)
    edit("algo.lr", 0.5)
    assert "has been edited" in refused(*JOB, "n_epochs=2")
    assert "to 0.5" in ok(*RESUME, "n_epochs=2").out
    assert column("run", "lr")[-1] == record()["history"][0]["changes"]["algo.lr"][1] == 0.5


@pytest.mark.long
def test_a_fork_never_goes_into_another_run():
    train(*PLAIN, "n_epochs=2", "checkpoint.every=1")
    train(*PLAIN, "run_dir=other")
    start = "resume=run/checkpoints/epoch_000001"
    for source in (start, "resume=run"):
        assert "holds another run" in refused(source, "n_epochs=3", "run_dir=other")
    train(start, "run_dir=fork")
    assert "holds another run" in refused(start, "run_dir=fork", "n_epochs=3", "algo.lr=0.5")
    train(start, "run_dir=fork", "n_epochs=3")  # as a requeued job repeats its command
    assert column("fork", "epoch") == [1, 2, 3]


def test_what_was_finished_or_kept_stays():
    words = [*PLAIN, "checkpoint.every=1"]
    train(*words, "n_epochs=3", "checkpoint.keep=all")
    train(*words, "n_epochs=7")
    assert epochs() == [1, 2, 3, 6, 7]
    train("resume=run", "n_epochs=11")
    assert epochs() == [1, 2, 3, 7, 10, 11]


@pytest.mark.long
def test_best_does_not_mix_two_ways_to_evaluate():
    pay("self.kwargs.setdefault('rate', int(open('rate').read()))")
    Path("rate").write_text("9")
    train(*JOB, "eval.every=1")
    Path("rate").write_text("1")
    train(*RESUME, "n_epochs=2")
    assert evaluate("run", "--checkpoint=best")["epoch"] == 1
    train(*RESUME, "n_epochs=3", "eval.stochastic=true")
    assert evaluate("run", "--checkpoint=best")["epoch"] == 3


@pytest.mark.long
def test_a_folder_that_is_moved_in_mid_run_is_named_and_whole():
    pay(1, "import os", "if self.steps == 12 and os.path.exists('run'): os.rename('run', 'moved')")
    result = cli(*JOB, "n_epochs=3", "checkpoint.every=1")
    assert result.status == 1 and "Traceback" not in result.err
    assert "run was moved or deleted" in result.err
    assert not Path("run").exists()
    ok("resume=moved", "trust=true")
    assert column("moved", "epoch") == [1, 2, 3]
