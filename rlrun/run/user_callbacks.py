"""`rlrun.Callback`: a user's own work between epochs."""

import copy
import functools
import math
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from rlrun.config.schema import build, construct
from rlrun.config.settings import RunSettings
from rlrun.envs.locate import load_module
from rlrun.errors import InputError, RunError
from rlrun.nets.policy import Policy
from rlrun.run import loop as loops
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.serialization import encode
from rlrun.secrets import masked
from rlrun.types import Metrics, State

_SCALARS = (bool, int, float, str)
_NESTED = "__state_dict__"

# The objects that `rlrun.train` was given, by their names in the config. The caller expects these
# very ones to be called, and not the copies that the run keeps.
given_callbacks: ContextVar[Mapping[str, Any]] = ContextVar("given", default=MappingProxyType({}))

# Whether the globals of a script have changed since the run took its copy of the environment.
copy_is_stale: ContextVar[Callable[[], bool]] = ContextVar("stale", default=bool)


class Run:
    """What a callback may see of a run, and ask of it."""

    def __init__(self, loop: loops.Loop) -> None:
        self._loop, self._in_epoch = loop, False
        self._logged: Metrics = {}  # in this epoch
        self._reason: str | None = None

    @property
    def policy(self) -> Policy:
        """The network that is being trained."""
        return self._loop.algorithm.policy

    @property
    def path(self) -> Path:
        return self._loop.directory.path

    @property
    def epoch(self) -> int:
        return self._loop.epoch

    @property
    def steps(self) -> int:
        return self._loop.stats.steps

    def log(self, name: str, value: Any) -> None:
        """Add a number to this epoch's row of progress.csv."""
        if not self._in_epoch:
            raise RunError("run.log adds to an epoch's row: call it in on_epoch or on_evaluation.")
        own = name in self._logged
        if not (isinstance(name, str) and name) or (name in self._loop.row() and not own):
            raise RunError(f"run.log needs a name that rlrun does not log itself, not {name!r}.")
        try:
            number = float(value.detach() if hasattr(value, "detach") else value)
        except (TypeError, ValueError, RuntimeError):
            raise RunError(f"run.log({name!r}, ...) needs one number, not {value!r}.") from None
        if math.isfinite(number):  # or its cell stays blank
            self._logged[name] = number
            self._loop.log({name: number})

    def stop(self, reason: str = "no reason given") -> None:
        """Finish after this epoch, with a checkpoint."""
        self._reason = f"a callback's stop ({reason})"
        self._loop.stop(self._reason)

    def save(self) -> None:
        """Save a checkpoint at the end of this epoch, and never prune it."""
        self._loop.save_soon()


class Callback:
    """Override any of these. `metrics` is the epoch's row of progress.csv."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        """Its numbers and strings tell it from another of its class, whatever it becomes."""
        made, given = super().__new__(cls), [*enumerate(arguments), *sorted(keywords.items())]
        vars(made)["_rlrun_arguments"] = [pair for pair in given if isinstance(pair[1], _SCALARS)]
        return made

    def on_start(self, run: Run) -> None:
        """Before the first epoch of this process, in a new run or a resumed one."""

    def on_evaluation(self, run: Run, metrics: Metrics) -> None:
        """In an epoch that was evaluated, before `on_epoch`."""

    def on_epoch(self, run: Run, metrics: Metrics) -> None:
        """After the update, and before the epoch is logged or saved."""

    def on_end(self, run: Run) -> None:
        """However the run has ended."""

    def state_dict(self) -> State:
        """By default, each attribute that has a `state_dict` or is plain data. A number or string
        that is as the constructor left it is not saved, so that a resume can change an argument."""
        first, state = getattr(self, "_rlrun_first", {}), {}
        for name, value in _plain_attributes(self).items():
            if not isinstance(value, _SCALARS) or first.get(name) != value:
                state[name] = value
        return state

    def load_state_dict(self, state: State) -> None:
        for name, value in state.items():
            present: Any = getattr(self, name, None)
            if isinstance(value, dict) and _NESTED in value:
                if present is not None:  # or `on_start` has yet to make it
                    present.load_state_dict(value[_NESTED])
            elif isinstance(present, deque | set) and isinstance(value, list):
                present.clear()  # so that it keeps its kind, and any limit
                (present.update if isinstance(present, set) else present.extend)(value)
            elif isinstance(present, dict) and isinstance(value, dict):
                present.clear()
                present.update(value)
            else:
                setattr(self, name, value)


def _plain_attributes(callback: Callback) -> State:
    found = {}
    for name, value in vars(callback).items():
        if hasattr(value, "load_state_dict") and not isinstance(value, type):
            value = {_NESTED: value.state_dict()}
        with suppress(RunError):
            encode(value := list(value) if isinstance(value, deque | set) else value, name)
            found[name] = value
    return {name: value for name, value in found.items() if not name.startswith("_rlrun")}


def _make(entry: Any, key: str) -> Callback:
    made: Any = entry
    if isinstance(entry, dict):
        made = build(key, copy.deepcopy(entry), {})
    elif isinstance(entry, str):
        name = entry.rpartition(":")[2]
        made = getattr(load_module(entry, "callbacks", "[my_file.py:MyCallback]"), name, None)
        made = given_callbacks.get().get(entry, made)
        is_class = isinstance(made, type) and issubclass(made, Callback)
        if is_class or isinstance(made, functools.partial):
            made = construct(made, key, {}, {})
    if not isinstance(made, Callback):
        raise InputError(f"{key}: {entry} is not a subclass of rlrun.Callback.")
    vars(made).setdefault("_rlrun_first", _plain_attributes(made))
    return made


class UserCallbacks(loops.Callback):
    """Calls the user's, in their order."""

    def __init__(self, settings: RunSettings) -> None:
        if not isinstance(entries := settings.callbacks, list):
            raise InputError(f"Give callbacks as a list: 'callbacks=[{entries}]'.")
        self._terms, counts = _terms(settings), Counter[str]()
        self._callbacks: dict[str, Callback] = {}  # by class, so that others may come and go
        for index, entry in enumerate(entries):
            callback = _make(entry, f"callbacks[{index}]")
            counts[name := type(callback).__name__] += 1
            self._callbacks[f"{name} {counts[name]}"] = callback
        self._restored: State = {}

    def on_start(self, loop: loops.Loop) -> None:
        self._run = Run(loop)
        for callback in self._callbacks.values():
            callback.on_start(self._run)
        self._restore()  # again, since `on_start` is a natural place to set a counter to zero
        encode(self.state_dict(), "a callback's state_dict")  # or the first save would fail

    def on_epoch(self, loop: loops.Loop) -> None:
        run = self._run
        run._in_epoch, run._logged = True, {}
        for callback in self._callbacks.values():
            if loop.evaluated:
                callback.on_evaluation(run, loop.row())
            callback.on_epoch(run, loop.row())
        run._in_epoch = False
        if self._callbacks and loop.epoch.bit_count() == 1 and copy_is_stale.get()():
            loop.warn_once(
                "The environment does not see what a callback changes in your script: it is a "
                "copy. For a curriculum, give it a set_progress(fraction) method."
            )

    def on_end(self, loop: loops.Loop) -> None:
        self._run._in_epoch = False
        for callback in self._callbacks.values():
            callback.on_end(self._run)

    def state_dict(self) -> State:
        states = {name: callback.state_dict() for name, callback in self._callbacks.items()}
        return states and {"states": states, "stopped": self._run._reason, "terms": self._terms}

    def load_state_dict(self, state: State) -> None:
        self._restored = state["states"]
        self._restore()

    def _restore(self) -> None:
        for name in self._callbacks.keys() & self._restored.keys():
            self._callbacks[name].load_state_dict(copy.deepcopy(self._restored[name]))


def stop_in(checkpoint: Checkpoint, settings: RunSettings) -> str | None:
    """A callback's stop holds until the budget or the callbacks change."""
    state = checkpoint.read("loop")["callbacks"].get(UserCallbacks.__name__)
    return state["stopped"] if state and state["terms"] == _terms(settings) else None


def _terms(settings: RunSettings) -> str:
    return str((settings.budget, masked(settings.callbacks)))
