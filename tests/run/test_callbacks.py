"""What the loop promises a callback."""

from dataclasses import dataclass, field

import pytest

from rlrun.run import build
from rlrun.run.callbacks import make_callbacks
from rlrun.run.loop import Callback
from tests.run.helpers import small
from tests.support import assert_same_run, checkpoints, cli, column, train


@dataclass
class Recorder(Callback):
    act: object = lambda loop: None
    calls: list = field(default_factory=list)

    def on_start(self, loop):
        self.calls.append(("start", loop.epoch))

    def on_epoch(self, loop):
        self.calls.append(("epoch", loop.epoch))
        self.act(loop)

    def on_end(self, loop):
        self.calls.append(("end", loop.epoch))


@pytest.fixture
def recorder(monkeypatch):
    recorder = Recorder()
    monkeypatch.setattr(build, "make_callbacks", lambda *given: [*make_callbacks(*given), recorder])
    return recorder


def test_a_callback_hears_of_each_start_epoch_and_end(recorder):
    train(f"resume={train(*small())}", "n_epochs=3", "trust=true")
    first = [("start", 0), ("epoch", 1), ("epoch", 2), ("end", 2)]
    assert recorder.calls == [*first, ("start", 2), ("epoch", 3), ("end", 3)]


def test_what_it_logs_gets_a_row_in_that_epoch(recorder):
    recorder.act = lambda loop: loop.every(2) and loop.log({"mine": loop.stats.steps / 2})
    run = train(*small("n_epochs=5", "log.every=10"))
    assert column(run, "epoch") == [2, 4, 5]
    assert column(run, "mine") == [96, 192]


def test_it_stops_a_run_with_a_checkpoint_from_which_that_goes_on_exactly(recorder):
    whole = train(*small("n_epochs=4"))
    recorder.act = lambda loop: loop.epoch == 2 and loop.stop("enough")
    assert "Reached enough." in cli(*small("n_epochs=4", "run_dir=run")).out
    assert [path.name for path in checkpoints("run")] == ["epoch_000002"]
    assert_same_run(train("resume=run", "trust=true"), whole)


def test_it_is_ended_when_the_run_fails(recorder):
    recorder.act = lambda loop: 1 / 0
    assert cli(*small()).status == 1
    assert recorder.calls == [("start", 0), ("epoch", 1), ("end", 1)]
