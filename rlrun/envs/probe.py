"""The short trial before a run's first epoch, which learns how to treat its environment.

One instance plays a few steps, and is saved in the middle. A second is restored in each way that
there is, until one makes it go on as the first did. It then does so again while the first plays.
"""

import copy
import functools
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from rlrun.envs.checks import check_first_calls
from rlrun.envs.factory import EnvFactory
from rlrun.envs.findings import Findings, Resume
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.group import EnvGroup, NotRestored
from rlrun.envs.leaves import at, describe
from rlrun.envs.observations import LateMask, ObservationCodec
from rlrun.envs.replayable import SAVE_IT_YOURSELF
from rlrun.envs.serial import SerialEnvs, refuse_one_object
from rlrun.envs.spaces import Spaces
from rlrun.envs.state import EnvState
from rlrun.envs.state.common import Common
from rlrun.envs.wrappers import plain
from rlrun.errors import InputError, RunError
from rlrun.types import Array, State

log = logging.getLogger(__name__)

_LEAD_IN = 3  # steps in each of the two episodes before the save
_FOLLOW_UP = 6  # and in each of the two after it, if they take less than
_FOLLOW_UP_SECONDS = 0.05
_SMALLEST_SIGNAL = 0.01  # a smaller change in an observation may be mere rounding

Move = Array | int  # an action [1, A], or the number of an episode to begin
Action = Callable[[], object]


class NeedsMasks(Exception):
    """Masks came only with a step. The policy must be built again, from these findings."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings


def try_out(env: EnvFactory, spaces: Spaces, instances: int) -> None:
    """Fill in `env.findings`, with at most `instances` open at once."""
    findings = env.findings
    if not env.replay_on_resume:
        findings.resume, findings.instances = "fresh", 0
        return
    findings.instances = min(instances, 2)
    try:
        with GlobalGenerators().borrowed(0):
            _learn(env, spaces)
    except LateMask:
        raise NeedsMasks(replace(findings, masks="info", instances=0)) from None
    except RunError as error:
        raise InputError(str(error)) from None
    _announce(env.id, findings)


def _learn(env: EnvFactory, spaces: Spaces) -> None:
    findings, trial = env.findings, _Trial(env, spaces, "all")
    findings.saves, findings.unsaved = "all", trial.iterators
    if trial.resume == "fresh" and trial.begins_alike:  # restoring its attributes may do the harm
        careful = _Trial(env, spaces, "state_dict")
        if careful.resume != "fresh" or (trial.raised and not careful.raised):
            findings.saves = "state_dict"
            findings.unsaved = [] if careful.script.middle["now"]["state_dicts"] else trial.lasting
            trial = careful
    findings.resume, findings.always, findings.isolated = trial.resume, trial.always, trial.shares
    findings.seed_suffices = trial.seed_suffices
    findings.reseed = trial.shares or trial.draws_globally
    if trial.shares and trial.resume != "fresh":
        with closing(env.group(2, spaces)) as pair:
            pair.restore(0, trial.script.middle | {"resume": trial.resume})
            if not trial.script.is_followed(pair, _Player(pair, index=1, seed=1).disturb):
                raise InputError(
                    f"Instances of {env.id} disturb each other even from separate processes, as "
                    "through one file, port or device. Give each its own, or use sampler.n_envs=1 "
                    "and no eval.every."
                )


def _announce(name: str, findings: Findings) -> None:
    if findings.isolated:
        log.info("Instances of %s share one world, so each gets a process of its own.", name)
    if findings.resume == "fresh":
        log.info(
            "A seed and actions do not fix an episode of %s. So a resume will start fresh "
            "episodes, and never sends an action again.",
            name,
        )
    if findings.unsaved:
        log.warning(
            "%s cannot be saved, and so would start again on a resume. Keep it as plain data, such "
            "as a list and an index, or %s.",
            ", ".join(findings.unsaved),
            SAVE_IT_YOURSELF,
        )


class _Player:
    """Takes allowed actions at random, in one of a group's environments."""

    def __init__(
        self, envs: EnvGroup, *, index: int = 0, seed: int = 0, after_move: Action = lambda: None
    ) -> None:
        self._after_move = after_move
        self._envs, self._index, self._rng = envs, index, np.random.default_rng(seed)
        self._episode, self._done = 1001 * seed, True
        self.moves: list[Move] = []
        self.outcomes: list[bytes] = []

    def play(self, steps: int) -> None:
        for _ in range(steps):
            if self._done:
                self.begin()
            self.make(self._action())

    def disturb(self) -> None:
        self._done |= len(self.moves) % _FOLLOW_UP == 0
        self.play(1)

    def begin(self) -> None:
        self.make(self._episode)
        self._episode += 1

    def make(self, move: Move) -> bytes:
        envs, i = self._envs, self._index
        if isinstance(move, int):
            self._row, self._done = envs.reset(i, move, envs.draw_task(move, move)), False
            outcome = self._row.tobytes()
        else:
            rows, *rest, _ = envs.step(move.repeat(envs.size, 0), np.arange(envs.size) == i)
            self._row, self._done = rows[i], rest[1][i] or rest[2][i]
            outcome = b"".join(values[i].tobytes() for values in (rows, *rest))
        self.moves.append(move)
        self.outcomes.append(outcome)
        self._after_move()
        return outcome

    def _action(self) -> Array:
        actions, codec = self._envs.spaces.action, self._envs.spaces.observation
        likelihood = self._rng.random(sum(actions.categories))
        if codec.masked:
            likelihood += codec.floats(self._row)[codec.mask]
        choices = np.split(likelihood, np.cumsum(actions.categories, dtype=int))[:-1]
        values = actions.spanning(self._rng.random((1, actions.n_continuous)))[0]
        return np.array([[*values, *(choice.argmax() for choice in choices)]], np.float32)


@dataclass(frozen=True)
class _Script:
    start: State  # a snapshot just after the first reset
    middle: State
    moves: list[Move]  # from the middle on
    outcomes: list[bytes]

    def is_followed(self, envs: EnvGroup, between: Action) -> bool:
        """By the first of `envs`. It stops at the first difference."""
        follower = _Player(envs)
        for move, outcome in zip(self.moves, self.outcomes, strict=True):
            between()
            if follower.make(move) != outcome:
                return False
        return True


class _Trial:
    def __init__(self, env: EnvFactory, spaces: Spaces, saves: Literal["all", "state_dict"]):
        self._env, self._spaces = env, spaces
        self._findings = Findings(saves=saves, reseed=True)
        self.resume: Resume = "fresh"
        self.shares = self.raised = self.draws_globally = self.seed_suffices = False
        together = env.findings.instances > 1
        with ExitStack() as second_open, ExitStack() as first_open:
            second = self._open(second_open, spaces)
            drawn = _state(second).digests()
            if not together:
                second_open.close()
            seen = _Seen(spaces.observation)
            try:
                first = self._open(first_open, replace(spaces, observation=seen.codec))
            except Exception:  # as when a simulator allows one instance in a process
                if not together:
                    raise
                second_open.close()
                together, self.shares = False, True
                first = self._open(first_open, replace(spaces, observation=seen.codec))
            if together:
                refuse_one_object([first.members[0].env, second.members[0].env])
            self._common = Common(_state(first), _state(second))
            self._study(first, drawn)
            seen.check_precision()
            if not together:
                first_open.close()
                second = self._open(second_open, spaces)
            self._imitate(second)
            if together and self.resume == "fresh":
                self.shares = bool(self._common.overwritten)  # its steps cannot tell
            elif together:
                self.shares = self._is_disturbed(second, first)

    def _open(self, stack: ExitStack, spaces: Spaces) -> SerialEnvs:
        GlobalGenerators().seed(0)  # so that constructors draw alike from these
        envs = SerialEnvs([self._env.make()], spaces, self._findings)
        stack.callback(self._succeeds, _state(envs).close)  # closing a shared world twice may not
        return envs

    def _study(self, first: SerialEnvs, drawn: dict[tuple[str, str], int]) -> None:
        state, player = _state(first), _Player(first, after_move=self._common.look)
        state.always += [key for key, own in state.digests().items() if drawn.get(key, own) != own]
        check_first_calls(first.members[0].env)
        player.begin()
        start, large, at_first = first.snapshot(0), state.checksums(), state.changes()

        def watch_large_values() -> None:
            now = state.checksums()
            state.always += [key for key in large if now[key] != large[key]]

        player.play(_LEAD_IN)
        watch_large_values()
        player.begin()
        began = time.perf_counter()
        player.play(_LEAD_IN)
        affordable = _FOLLOW_UP_SECONDS * _LEAD_IN / (time.perf_counter() - began)
        middle, count = first.snapshot(0), len(player.moves)
        player.play(steps := int(np.clip(affordable, 2, _FOLLOW_UP)))
        player.begin()
        player.play(steps)
        watch_large_values()
        self.script = _Script(start, middle, player.moves[count:], player.outcomes[count:])
        self.always, self.iterators = list(dict.fromkeys(state.always)), state.iterators()
        player.make(0)
        self.lasting = [name for name, now in state.changes().items() if at_first.get(name) != now]
        self._is_plain = not (state.survey.opaque or middle["now"]["lost"])

    def _imitate(self, second: SerialEnvs) -> None:
        """A replay is checked as it goes, so it comes first unless the state is plainly whole."""
        self.begins_alike = self._succeeds(lambda: second.restore(0, self.script.start) or True)
        ways: list[Resume] = ["replay", "state"]
        if self._is_plain or self.script.middle["now"]["state_dicts"]:
            ways.reverse()
        self.resume = next((way for way in ways if self._goes_on(second, way)), "fresh")
        if self.resume != "fresh":
            self.seed_suffices = _opening(second) == _opening(second)
        if self.resume == "replay":
            self._findings.reseed, generators = False, GlobalGenerators().state_dict()
            _opening(second)
            self.draws_globally = GlobalGenerators().state_dict() != generators
            self._findings.reseed = True

    def _is_disturbed(self, second: SerialEnvs, first: SerialEnvs) -> bool:
        other = _Player(first, seed=1)

        def disturb() -> None:
            with self._common.sparing_what_is_no_world():
                other.disturb()

        # The second try shows that it has not merely drifted from the first instance's course.
        alone = functools.partial(self._goes_on, second, self.resume)
        return not alone(disturb) and alone()

    def _goes_on(self, second: SerialEnvs, way: Resume, between: Action = lambda: None) -> bool:
        def attempt() -> bool:
            second.restore(0, self.script.middle | {"resume": way})
            return self.script.is_followed(second, between)

        return self._succeeds(attempt)

    def _succeeds(self, attempt: Action) -> bool:
        try:
            return bool(attempt())
        except NotRestored:
            return False
        except Exception:  # the first instance has shown that it plays well if left alone
            self.raised = True
            return False


class _Seen:
    """The vectors of the observations that go through its `codec`."""

    def __init__(self, codec: ObservationCodec) -> None:
        self._original, self.codec = codec, copy.copy(codec)
        self._values: dict[Any, list[Array]] = {path: [] for path, *_ in codec.vectors}
        vars(self.codec)["encode"] = self._encode

    def _encode(self, observation: Any, info: Any, row: Array) -> None:
        self._original.encode(observation, info, row)
        for path, values in self._values.items():
            values.append(np.array(plain(at(observation, path)), np.float64).ravel())

    def check_precision(self) -> None:
        for path, values in self._values.items():
            with np.errstate(all="ignore"):
                size, change = np.abs(values).max(axis=0), np.ptp(values, axis=0)
                lost = (change > _SMALLEST_SIGNAL) & (change < np.spacing(np.float32(size)))
            for i in np.flatnonzero(lost):
                raise InputError(
                    f"Value {i} of the environment's {describe('observation', path)} is about "
                    f"{size[i]:.3g} and changes by {change[i]:.3g}, which float32 cannot hold. "
                    "Subtract its offset in the environment."
                )


def _opening(envs: EnvGroup) -> list[bytes]:
    (player := _Player(envs)).play(_LEAD_IN)
    return player.outcomes


def _state(envs: SerialEnvs) -> EnvState:
    state = envs.members[0].state
    assert state
    return state
