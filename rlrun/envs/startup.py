"""The short trial before a run's first epoch, which learns how to treat its environment.

It plays two instances against each other. One takes a few steps, and is saved in the middle.
The second is restored in each way that there is, until one makes it go on as the first did. It then
does so again while the first plays.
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
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.profile import EnvProfile, Resume
from rlrun.envs.remote import ProcessLost, Remote
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.nested import describe, value_at
from rlrun.envs.spaces.observations import LateMask, ObservationCodec, to_numpy
from rlrun.envs.state.env_state import EnvState, SharedState
from rlrun.envs.state.replayable import SAVE_IT_YOURSELF
from rlrun.envs.vector import SerialEnvs, VecEnv, refuse_one_object
from rlrun.errors import InputError, NotRestored, RunError
from rlrun.types import Array, State

log = logging.getLogger(__name__)

_TIMEOUTS = 10  # that a whole trial may take, since one is the limit for a single step

_LEAD_IN = 3  # steps in each of the two episodes before the save
_FOLLOW_UP = 6  # and in each of the two after it, if they take less than
_FOLLOW_UP_SECONDS = 0.05
_WAYPOINT_BYTES = 50_000_000
_SMALLEST_SIGNAL = 0.01  # a smaller change in an observation may be mere rounding

Move = Array | int  # an action [1, A], or the number of an episode to begin
Callback = Callable[[], object]


class NeedsMasks(Exception):
    """Masks came only with a step. The policy must be built again, from this profile."""

    def __init__(self, profile: EnvProfile) -> None:
        self.profile = profile


def run_trial(
    env: EnvFactory, spaces: Spaces, instances: int, timeout: float | None = None
) -> None:
    """Fill in `env.profile`, with at most `instances` open at once.

    With a `timeout` it happens in another process, for an environment that may crash or hang.
    """
    profile = env.profile
    if not env.replay_on_resume:
        profile.resume, profile.instances = "fresh", 0
        return
    profile.instances = min(instances, 2)
    found = _run_in_subprocess(env, spaces, timeout) if timeout else _Trial(env, spaces).run()
    if found is None:
        raise NeedsMasks(replace(profile, masks="info", instances=0))
    vars(profile).update(vars(found))
    _announce(env.id, profile)


@dataclass(frozen=True)
class _Trial:
    env: EnvFactory
    spaces: Spaces

    def run(self) -> EnvProfile | None:
        """None if the environment gave a mask that the policy was not built for."""
        try:
            with GlobalGenerators().borrowed(0):
                _fill_profile(self.env, self.spaces)
        except LateMask:
            return None
        except RunError as error:
            raise InputError(str(error)) from None
        return self.env.profile

    def close(self) -> None:
        pass


def _run_in_subprocess(
    env: EnvFactory, spaces: Spaces, timeout: float, tries: int = 3
) -> EnvProfile | None:
    try:
        with closing(Remote(functools.partial(_Trial, env.portable(), spaces))) as remote:
            remote.answer()
            remote.ask("run")
            return remote.answer(_TIMEOUTS * timeout)
    except ProcessLost as loss:
        if tries == 1:
            raise
        log.warning("%s It was in its start-up check, which begins again.", loss)
    return _run_in_subprocess(env, spaces, timeout, tries - 1)


def _fill_profile(env: EnvFactory, spaces: Spaces) -> None:
    profile, trial = env.profile, ResumeTrial(env, spaces, "all")
    profile.saves, profile.unsaved = "all", trial.unsaved
    if trial.resume == "fresh" and trial.begins_alike:  # restoring its attributes may do the harm
        careful = ResumeTrial(env, spaces, "state_dict")
        if careful.resume != "fresh" or (trial.raised and not careful.raised):
            profile.saves = "state_dict"
            profile.unsaved = [] if careful.record.middle["now"]["state_dicts"] else trial.lasting
            trial = careful
    profile.resume, profile.always, profile.isolated = trial.resume, trial.always, trial.shares
    profile.seed_suffices = trial.seed_suffices
    profile.reseed = trial.shares or trial.draws_globally
    if trial.shares and trial.resume != "fresh":
        with closing(env.make_separate(2, spaces)) as pair:
            pair.restore(0, trial.record.middle | {"resume": trial.resume})
            if not trial.record.is_followed(pair, RandomPlayer(pair, index=1, seed=1).disturb):
                raise InputError(
                    f"Instances of {env.id} disturb each other even from separate processes, as "
                    "through one file, port or device. Give each its own, or use sampler.n_envs=1 "
                    "and no eval.every."
                )


def _announce(name: str, profile: EnvProfile) -> None:
    if profile.isolated:
        log.info("Instances of %s share one world, so each gets a process of its own.", name)
    if profile.resume == "fresh" and not profile.unsaved:
        log.info(
            "A seed and actions do not fix an episode of %s. So a resume will start fresh "
            "episodes, and never sends an action again.",
            name,
        )
    if profile.unsaved:
        log.warning(
            "%s cannot be saved, and so would start again on a resume. Keep it as plain data, such "
            "as a list and an index, or %s.",
            ", ".join(profile.unsaved),
            SAVE_IT_YOURSELF,
        )


class RandomPlayer:
    """Takes allowed actions at random, in one of a group's environments."""

    def __init__(
        self, envs: VecEnv, *, index: int = 0, seed: int = 0, after_move: Callback = lambda: None
    ) -> None:
        self._after_move = after_move
        self._envs, self._index, self._rng = envs, index, np.random.default_rng(seed)
        self._episode, self.is_done = 1001 * seed, True
        self.moves: list[Move] = []
        self.outcomes: list[bytes] = []

    def play(self, steps: int) -> None:
        for _ in range(steps):
            if self.is_done:
                self.begin()
            self.make(self._action())

    def disturb(self) -> None:
        self.is_done |= len(self.moves) % _FOLLOW_UP == 0
        self.play(1)

    def begin(self) -> None:
        self.make(self._episode)
        self._episode += 1

    def make(self, move: Move) -> bytes:
        envs, i = self._envs, self._index
        if isinstance(move, int):
            self._row, self.is_done = envs.reset(i, move, envs.draw_task(move, move)), False
            outcome = self._row.tobytes()
        else:
            rows, *rest, _ = envs.step(move.repeat(envs.size, 0), np.arange(envs.size) == i)
            self._row, self.is_done = rows[i], rest[1][i] or rest[2][i]
            outcome = b"".join(values[i].tobytes() for values in (rows, *rest))
        self.moves.append(move)
        self.outcomes.append(outcome)
        self._after_move()
        return outcome

    def _action(self) -> Array:
        actions, codec = self._envs.spaces.action, self._envs.spaces.observation
        allowed = codec.floats(self._row)[None, codec.mask]
        likelihood = self._rng.random(sum(actions.categories))
        fractions = np.append(self._rng.random(actions.n_continuous), likelihood)
        return actions.at_random(fractions[None], allowed)


@dataclass(frozen=True)
class _Trajectory:
    start: State  # a snapshot just after the first reset
    middle: State
    waypoints: dict[int, State]  # further snapshots, by the number of the move that follows
    moves: list[Move]  # from the middle on
    outcomes: list[bytes]

    def is_followed(self, envs: VecEnv, between: Callback) -> bool:
        """By the first of `envs`. It stops at the first difference."""
        follower = RandomPlayer(envs)
        for move, outcome in zip(self.moves, self.outcomes, strict=True):
            between()
            if follower.make(move) != outcome:
                return False
        return True

    def is_joined_anywhere(self, envs: VecEnv) -> bool:
        """By loading state alone. At one place, what that leaves out could be right by chance."""
        follower = RandomPlayer(envs, seed=2)
        for number, snapshot in self.waypoints.items():
            follower.begin()
            envs.restore(0, snapshot | {"resume": "state"})
            if follower.make(self.moves[number]) != self.outcomes[number]:
                return False
        return True


class ResumeTrial:
    """Making one runs it. Its attributes are what it found."""

    def __init__(self, env: EnvFactory, spaces: Spaces, saves: Literal["all", "state_dict"]):
        self._env, self._spaces = env, spaces
        self._profile = EnvProfile(saves=saves, reseed=True)
        self.resume: Resume = "fresh"
        self.shares = self.raised = self.draws_globally = self.seed_suffices = False
        together = env.profile.instances > 1
        with ExitStack() as second_open, ExitStack() as first_open:
            second = self._open(second_open, spaces)
            drawn = _state(second).digests()
            if not together:
                second_open.close()
            precision = _PrecisionCheck(spaces.observation)
            try:
                first = self._open(first_open, replace(spaces, observation=precision.codec))
            except Exception:  # as when a simulator allows one instance in a process
                if not together:
                    raise
                second_open.close()
                together, self.shares = False, True
                first = self._open(first_open, replace(spaces, observation=precision.codec))
            if together:
                refuse_one_object([first.members[0].env, second.members[0].env])
            self._shared = SharedState(_state(first), _state(second))
            self._play_first(first, drawn)
            precision.check()
            if not together:
                first_open.close()
                second = self._open(second_open, spaces)
            self._restore_second(second)
            if together and self.resume == "fresh":
                self.shares = bool(self._shared.overwritten)  # its steps cannot tell
            elif together:
                self.shares = self._is_disturbed(second, first)

    def _open(self, stack: ExitStack, spaces: Spaces) -> SerialEnvs:
        GlobalGenerators().seed(0)  # so that constructors draw alike from these
        envs = SerialEnvs([self._env.make()], spaces, self._profile)
        stack.callback(self._succeeds, _state(envs).close)  # closing a shared world twice may not
        envs.set_progress(0.0)
        return envs

    def _play_first(self, first: SerialEnvs, drawn: dict[tuple[str, str], int]) -> None:
        state, player = _state(first), RandomPlayer(first, after_move=self._shared.look)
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
        count, steps = len(player.moves), int(np.clip(affordable, 2, _FOLLOW_UP))
        middle, waypoints = first.snapshot(0), {}
        room = _WAYPOINT_BYTES // middle["now"]["values"].size
        for step in range(2 * steps):
            if step == steps or player.is_done:
                player.begin()
            if step < room:
                waypoints[len(player.moves) - count] = first.snapshot(0)
            player.play(1)
        watch_large_values()
        moves, outcomes = player.moves[count:], player.outcomes[count:]
        self.record = _Trajectory(start, middle, waypoints, moves, outcomes)
        self.always, iterators = list(dict.fromkeys(state.always)), state.iterators()
        player.make(0)
        self.lasting = [name for name, now in state.changes().items() if at_first.get(name) != now]
        lost = [name for name in self.lasting if name in middle["now"]["lost"]]
        self.unsaved = [] if middle["now"]["state_dicts"] else iterators + lost
        self._is_plain = not (state.graph.opaque or middle["now"]["lost"])

    def _restore_second(self, second: SerialEnvs) -> None:
        """A replay is checked as it goes, so it comes first unless the state is plainly whole."""
        self.begins_alike = self._succeeds(lambda: second.restore(0, self.record.start) or True)
        ways: list[Resume] = ["replay", "state"]
        if self._is_plain or self.record.middle["now"]["state_dicts"]:
            ways.reverse()
        joins = functools.partial(self._succeeds, lambda: self.record.is_joined_anywhere(second))
        works = (way for way in ways if self._goes_on(second, way) and (way != "state" or joins()))
        self.resume = next(works, "fresh")
        if self.resume != "fresh":
            self.seed_suffices = _opening(second) == _opening(second)
        if self.resume == "replay":
            if not (self.unsaved or self._goes_on(second, "replay")):  # it cannot be turned back
                holders = " or ".join(_state(second).graph.opaque[:3]) or "the environment"
                self.unsaved = [f"Something inside {holders}"]
            self._profile.reseed, generators = False, GlobalGenerators().state_dict()
            _opening(second)
            self.draws_globally = GlobalGenerators().state_dict() != generators
            self._profile.reseed = True

    def _is_disturbed(self, second: SerialEnvs, first: SerialEnvs) -> bool:
        other = RandomPlayer(first, seed=1)

        def disturb() -> None:
            with self._shared.keeping_generators_and_counts():
                other.disturb()

        # The second try shows that it has not merely drifted from the first instance's course.
        alone = functools.partial(self._goes_on, second, self.resume)
        return not alone(disturb) and alone()

    def _goes_on(self, second: SerialEnvs, way: Resume, between: Callback = lambda: None) -> bool:
        def attempt() -> bool:
            second.restore(0, self.record.middle | {"resume": way})
            return self.record.is_followed(second, between)

        return self._succeeds(attempt)

    def _succeeds(self, attempt: Callback) -> bool:
        try:
            return bool(attempt())
        except NotRestored:
            return False
        except Exception:  # the first instance has shown that it plays well if left alone
            self.raised = True
            return False


class _PrecisionCheck:
    """The vectors of the observations that go through its `codec`."""

    def __init__(self, codec: ObservationCodec) -> None:
        self._original, self.codec = codec, copy.copy(codec)
        self._values: dict[Any, list[Array]] = {path: [] for path, *_ in codec.vectors}
        vars(self.codec)["encode"] = self._encode

    def _encode(self, observation: Any, info: Any, row: Array) -> None:
        self._original.encode(observation, info, row)
        for path, values in self._values.items():
            values.append(np.array(to_numpy(value_at(observation, path)), np.float64).ravel())

    def check(self) -> None:
        for path, values in self._values.items():
            with np.errstate(all="ignore"):
                size, change = np.abs(values).max(axis=0), np.ptp(values, axis=0)
                signal = change > np.maximum(_SMALLEST_SIGNAL, 1000 * np.spacing(size))
                lost = signal & (change < np.spacing(np.float32(size)))
            for i in np.flatnonzero(lost):
                raise InputError(
                    f"Value {i} of the environment's {describe('observation', path)} is about "
                    f"{size[i]:.3g} and changes by {change[i]:.3g}, which float32 cannot hold. "
                    "Subtract its offset in the environment."
                )


def _opening(envs: VecEnv) -> list[bytes]:
    (player := RandomPlayer(envs)).play(_LEAD_IN)
    return player.outcomes


def _state(envs: SerialEnvs) -> EnvState:
    state = envs.members[0].state
    assert state
    return state
