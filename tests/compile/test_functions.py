"""A compiled function does what it would do eagerly, or else stays eager and says why."""

import logging
import random
import signal
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch

from rlrun.compile import Compiler, compiled, compiling
from rlrun.compile.record import is_recording
from rlrun.errors import InputError
from rlrun.run.signals import handling

RATE = 2.0


@dataclass(slots=True)
class Slotted:
    rate: float


class Learner:
    gain = 3.0

    def __init__(self):
        self.weight, self.scale, self.calls, self.log = torch.ones(3), 5.0, 0, []
        self.settings, self.table = SimpleNamespace(rates=[{"a": 7.0}]), np.array([11.0])
        self.recent, self.pair, self.act = deque([2.0], 3), (Slotted(13.0), 0), torch.sin
        self.legacy, self.plain = np.random.RandomState(0), random.Random(0)
        self.stack = torch.nn.Sequential(torch.nn.Tanh())
        self.rng, self.layer = np.random.default_rng(0), torch.nn.LeakyReLU(0.5)

    def reads(self, x):
        factor = self.scale * self.gain * RATE * self.settings.rates[0]["a"] * float(self.table[0])
        factor *= sum(self.recent) * self.pair[0].rate
        return self.layer(-self.weight) * self.act(self.stack(x)) * factor

    def step(self, x):
        self.weight += x
        return self.weight.sum() * self.extra(x)


def test_the_names_that_it_needs_of_torch_are_still_there():
    from torch.utils import _python_dispatch as private

    assert hasattr(private.TorchDispatchMode, "_should_skip_dynamo"), "see compile/record.py"
    assert hasattr(private, "_pop_mode_temporarily"), "see compile/record.py"
    assert torch.ops.aten.add_.Tensor._schema.arguments[0].alias_info.is_write


def test_it_follows_every_change_to_what_it_reads_and_builds_once(monkeypatch, caplog):
    learner, x = Learner(), torch.ones(3)
    changes = [
        lambda: setattr(learner, "scale", 0.25),
        lambda: monkeypatch.setattr(Learner, "gain", 0.5),
        lambda: setattr(learner, "gain", 4.0),
        lambda: monkeypatch.setitem(globals(), "RATE", 9.0),
        lambda: learner.settings.rates[0].update(a=1.5),
        lambda: learner.table.fill(6),
        lambda: learner.recent.append(5.0),
        lambda: setattr(learner.pair[0], "rate", 0.7),
        lambda: setattr(learner.layer, "negative_slope", 0.1),
        lambda: learner.weight.add_(1),
        lambda: setattr(learner, "weight", torch.full((3,), 8.0)),
        lambda: setattr(learner.weight, "data", torch.full((3,), 0.3)),
    ]
    with compiling(Compiler(required=True)), caplog.at_level(logging.INFO):
        before = compiled(learner.reads)(x)
        caplog.clear()
        for change in changes:
            change()
            now = compiled(learner.reads)(x)
            assert not now.equal(before)
            torch.testing.assert_close(before := now, learner.reads(x))
        assert not caplog.messages
        for change in [
            lambda: setattr(learner, "act", torch.cos),
            lambda: learner.stack.__setitem__(0, torch.nn.Sigmoid()),
            lambda: learner.stack.append(torch.nn.Tanh()),
            lambda: learner.stack[0].register_forward_hook(lambda layer, x, y: -3 * y),
        ]:
            change()
            torch.testing.assert_close(compiled(learner.reads)(x), learner.reads(x))


def test_python_runs_only_while_it_is_traced():
    calls = []
    with compiling(Compiler(required=True)):
        function = compiled(lambda x, rate: calls.append(is_recording()) or {"y": x.sum() * rate})
        results = [function(torch.ones(2), rate)["y"] for rate in (1.0, 2.0, 0.25)]
    assert (results, calls) == ([2, 4, 0.5], [True])


def count(self, x):
    self.calls += 1
    return self.calls


def remember(self, x):
    self.last = getattr(self, "last", 0) + x.sum()
    return self.last


def swallow(self, x):
    try:
        return x.sum().item()
    except Exception:
        return 0


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (lambda self, x: x.sum().item(), "reads a tensor's value"),
        (lambda self, x: 1 if x[0] > 1 else 2, "reads a tensor's value"),
        (swallow, "reads a tensor's value"),
        (lambda self, x: float(x.numpy().sum()), "into NumPy"),
        (lambda self, x: x.tolist()[0], "into NumPy"),
        (lambda self, x: x[x > 1].sum(), "depends on values"),
        (lambda self, x: torch.rand(()), "random numbers"),
        (lambda self, x: np.random.rand(), "random numbers"),
        (lambda self, x: random.random(), "random numbers"),
        (lambda self, x: self.rng.random(), "changes `rng`"),
        (lambda self, x: self.log.append(x) or len(self.log), "changes `log`"),
        (lambda self, x: self.legacy.rand(), "changes `legacy`"),
        (lambda self, x: self.plain.random(), "changes `plain`"),
        (lambda self, x: self.recent.append(3.0) or sum(self.recent), "changes `recent`"),
        (lambda self, x: torch.from_numpy(self.table).add_(x[0]).sum(), "a NumPy array"),
        (lambda self, x: torch.tensor([[1, x[0]]]).sum(), "from a list of tensors"),
        (lambda self, x: torch.Tensor([1, x[0]]).sum(), "reads a tensor's value"),
        (lambda self, x: x.tensor_split(x[:1].long())[0].sum(), "reads a tensor's value"),
        (count, "changes `calls`"),
    ],
)
def test_what_cannot_be_compiled_runs_eagerly_as_if_it_had_never_been_tried(extra, reason, caplog):
    def results(compiler):
        learner = type("Own", (Learner,), {"extra": extra})()
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        with compiling(compiler):
            return [float(compiled(learner.step)(torch.full((3,), x))) for x in (1.0, 2.0, 3.0)]

    assert results(Compiler(required=False)) == results(None)
    (message,) = caplog.messages
    assert "Own.step runs eagerly" in message and reason in message
    with pytest.raises(InputError, match=f"fused=true cannot compile Own.step: .*{reason}"):
        results(Compiler(required=True))


def test_an_attribute_that_it_first_makes_is_not_left_from_the_trace():
    learner = type("Own", (Learner,), {"extra": remember})()
    with compiling(Compiler(required=False)):
        assert [float(compiled(learner.step)(torch.ones(3))) for _ in range(2)] == [6 * 3, 9 * 6]


def test_one_that_reads_a_counter_turns_eager_and_stays_so_on_a_resume(caplog):
    learner = type("Own", (Learner,), {"extra": lambda self, x: self.calls})()
    with compiling(compiler := Compiler(required=False)):
        for learner.calls in range(3, 13):
            assert compiled(learner.step)(torch.zeros(3)) == 3 * learner.calls
    assert caplog.messages[-1].endswith("it reads `calls`, which keeps changing.")
    resumed = Compiler(required=False)
    resumed.load_state_dict(compiler.state_dict())
    with compiling(resumed):
        assert compiled(learner.step).prepared(torch.zeros(3)) is None


def test_a_signal_that_comes_during_the_trace_is_not_undone():
    learner = Learner()

    def handler(number, frame):
        count(learner, None)

    with handling({signal.SIGUSR1: handler}), compiling(Compiler(required=True)):
        compiled(lambda x: signal.raise_signal(signal.SIGUSR1) or -x)(torch.ones(1))
    assert learner.calls == 1


def test_what_needs_a_plain_float_runs_eagerly(caplog):
    with compiling(Compiler(required=False)):
        assert compiled(lambda x, rate: x * round(rate))(torch.ones(1), 2.2) == 2
    assert "__round__" in caplog.messages[0]


def test_a_change_between_epochs_never_turns_it_eager():
    learner = type("Own", (Learner,), {"extra": lambda self, x: self.calls})()
    compiler = Compiler(required=False)
    for learner.calls in range(3, 13):
        with compiling(compiler):
            assert compiled(learner.step)(torch.zeros(3)) == 3 * learner.calls
    assert not compiler.eager


def test_a_new_constant_in_every_epoch_does_not_pile_up_programs():
    def apply(x, function):
        return function(x)

    compiler = Compiler(required=True, native=False)
    for n in range(50):
        with compiling(compiler):
            assert compiled(apply)(torch.ones(1), lambda x, n=n: x * n) == n
    assert len(compiler.functions[apply]._programs) < 40


class Data(NamedTuple):
    values: torch.Tensor
    weight: torch.Tensor


@pytest.mark.parametrize("shape", [(40,), (3, 40)])
def test_padding_has_no_weight(shape):
    def mean(data):
        return {"mean": (data.values.sum(-1) * data.weight).sum() / data.weight.sum()}

    data, order = Data(torch.randn(*shape, 2), torch.rand(shape)), torch.randperm(40)
    minibatches = order.split([19, 20, 1])
    with compiling(Compiler(required=True, pads=True)):
        ours = [row["mean"] for row in compiled(mean).over(data, minibatches)]
    theirs = [row["mean"] for row in compiled(mean).over(data, minibatches)]
    assert ours == pytest.approx(theirs, abs=1e-6)
