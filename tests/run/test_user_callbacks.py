"""`rlrun.Callback`, and evaluating and stopping by any metric."""

import json
from pathlib import Path

import pytest

from tests.run.helpers import small
from tests.support import (
    assert_resumes_exactly,
    checkpoints,
    cli,
    column,
    evaluate,
    refused,
    train,
)

SOURCE = """
from collections import deque
import rlrun

class Counts(rlrun.Callback):
    def __init__(self, factor: float = 1):
        self.factor, self.lengths = factor, deque(maxlen=3)

    def on_start(self, run):
        self.evaluations = 0

    def on_evaluation(self, run, metrics):
        assert "eval/return_mean" in metrics
        self.evaluations += 1

    def on_epoch(self, run, metrics):
        self.lengths.append(metrics["steps"])
        run.log("sum", self.factor * sum(self.lengths))
        run.log("evaluations", self.evaluations)
        run.log("hill", -abs(run.epoch - 2))

class Ends(rlrun.Callback):
    def on_epoch(self, run, metrics):
        if run.epoch == 1:
            run.save()
        if run.epoch == 3:
            run.stop("enough")

class Clashes(rlrun.Callback):
    def on_epoch(self, run, metrics):
        run.log("steps", 1)
"""


def using(*names):
    Path("mine.py").write_text(SOURCE)
    return f"callbacks=[{','.join(names)}]"


def short(*words):
    return small("eval.episodes=2", *words, env="cartpole", algo="vpg")


def test_a_callback_logs_and_resumes_exactly_with_no_state_dict():
    run = assert_resumes_exactly(*short(using("{_target_:mine.Counts,factor:2}"), "eval.every=2"))
    assert column(run, "sum") == [192, 576, 1152, 1728]
    assert column(run, "evaluations") == [0, 1, 1, 2]
    assert "mine.Counts" in refused(f"resume={run}", "n_epochs=5")
    assert cli("eval", run).status == 0  # which builds no callback, and so needs no trust


@pytest.mark.long
def test_a_callback_saves_for_good_and_stops_until_the_budget_changes():
    run = train(*short(using("mine.py:Ends"), "n_epochs=9", "checkpoint.keep=1"))
    assert [path.name for path in checkpoints(run)] == ["epoch_000001", "epoch_000003"]
    assert "enough" in json.loads((run / "run.json").read_text())["stopped_by"]
    assert "This run has finished" in cli(f"resume={run}", "trust=true").out
    assert column(train(f"resume={run}", "trust=true", "n_epochs=4"), "epoch") == [1, 2, 3, 4]


def test_a_callback_cannot_replace_a_metric_and_must_be_one():
    assert "does not log itself" in cli(*short(using("mine.py:Clashes"))).err
    assert "not a subclass of rlrun.Callback" in refused(*short(using("mine.py:deque")))


@pytest.mark.long
@pytest.mark.parametrize(("by", "epoch"), [("hill", 2), ("-hill", 4)])
def test_the_best_checkpoint_is_by_any_metric(by, epoch):
    words = using("mine.py:Counts"), "eval.every=1", f"eval.best_by={by}", "n_epochs=4"
    assert evaluate(train(*short(*words)), "--checkpoint=best")["epoch"] == epoch


def test_evaluations_go_by_steps():
    run = train(*short(using("mine.py:Counts"), "eval.every_steps=200", "n_epochs=5"))
    assert column(run, "evaluations") == [0, 0, 1, 1, 2]  # at steps 288 and 480


@pytest.mark.long
def test_any_metric_stops_a_run_and_it_stays_stopped():
    run = train(*short(using("mine.py:Counts"), "stop.metric=sum", "stop.above=500", "n_epochs=9"))
    assert column(run, "epoch") == [1, 2, 3]
    assert "stop.above=500" in cli(f"resume={run}", "trust=true").out
    assert column(train(f"resume={run}", "trust=true", "stop.above=800"), "epoch")[-1] == 4


def test_a_metric_of_episodes_waits_for_twenty_of_them():
    words = "stop.metric=length_mean", "stop.below=5", "env.max_episode_length=4", "n_epochs=9"
    assert column(train(*short(*words, "batch_size=24")), "epoch")[-1] == 4  # six in each


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("algo.n_epochs=3", "Did you mean algo.update_epochs?"),
        ("algo.batch_size=64", "Did you mean algo.minibatch_size?"),
        ("gamma=0.9", "Did you mean algo.discount?"),
        ("algo.ent_coef=0.1", "Did you mean algo.entropy_coeff?"),
        ("n_steps=128", "Did you mean batch_size? It counts"),
        ("env.gamma=1", "use env.kwargs.gamma"),
        ("stop.success_rate=0.9", "stop.metric=success_rate"),
        ("stop.metric=kl", "needs stop.above"),
        ("eval.best_by=success_rate", "needs evaluations"),
    ],
)
def test_a_key_of_another_trainer_or_half_a_rule_gets_the_right_advice(word, advice):
    assert advice in refused("algo=ppo", "env=cartpole", word)
