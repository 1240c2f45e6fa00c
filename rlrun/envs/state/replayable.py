"""Saving a Gymnasium environment in mid-episode, and restoring it for training or evaluation.

If all its state is plain data, that is saved, and nothing more is needed. Most simulators cannot be
saved. But each episode has a seed of its own, so the plain data from before some earlier reset, and
the seeds and actions since, are enough to play it all again. A checksum of each observation and
reward stops that replay as soon as it goes elsewhere.
"""

import copy
import functools
import logging
import struct
import zlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.profile import EnvProfile
from rlrun.envs.spaces import Spaces
from rlrun.envs.state.env_state import EnvState
from rlrun.envs.state.graph import join
from rlrun.envs.tasks.family import Tasked, tasked_of
from rlrun.envs.wrappers import Env, as_number, curricula, seeded_reset, set_clock, tell_progress
from rlrun.errors import InputError, NotRestored
from rlrun.types import Array, State, Task

log = logging.getLogger(__name__)

LONGEST_REPLAY = 100_000  # steps
SAVE_IT_YOURSELF = "give the environment state_dict() and load_state_dict()"
_BYTES_A_STEP = 16  # of saved state, which keeps saving it to a few percent of the steps' time
_DIFFERS = "the same seed and actions gave another episode"


def state_of(env: Env, profile: EnvProfile) -> EnvState | None:
    """A family's task is left out, since every episode is given its own."""
    if profile.saves == "nothing":
        return None
    below = tasked.env if (tasked := tasked_of(env)) else env
    return EnvState(below, deep=profile.saves == "all", always=profile.always)


def carried_by(snapshot: State) -> State | None:
    """The part of a snapshot that outlasts its episode."""
    return {key: snapshot[key] for key in ("first", "now")} if "now" in snapshot else None


def carry_over(env: Env, state: EnvState, carried: State) -> None:
    """Bring a new instance to where another stood, ready for a reset."""
    if not state.settled:
        first = carried["first"]
        state.load(first["state"])
        _first_reset(env, state, first["seed"], first["task"])
    state.load(carried["now"])


class ReplayableEnv:
    """One environment that writes its observations into rows, and can be put back where it was."""

    def __init__(self, env: Env, spaces: Spaces, profile: EnvProfile) -> None:
        self.env, self._spaces, self._profile = env, spaces, profile
        self.tasked, self.state = tasked_of(env), state_of(env, profile)
        self._resume = profile.resume  # of the present episode
        self._seed = self._steps = 0
        self._first: State | None = None  # how the first reset came about
        self._progress: float | None = None  # the last that its curriculum was told
        self._record = _Record(None, None)
        self._record_length = 0  # after which the next reset begins another

    def reset(self, seed: int, row: Array, task: Task) -> None:
        self._resume = self._profile.resume
        if self._resume == "replay" and len(self._record.checksums) >= self._record_length:
            self._begin_record()
        self._begin_episode(seed, row, task)

    def set_progress(self, fraction: float) -> None:
        if fraction != self._progress and curricula(self.env):
            tell_progress(self.env, fraction)
            self._progress = fraction
            if self._resume == "replay":
                self._record.told.append((len(self._record.checksums), fraction))

    def _begin_record(self) -> None:
        """Saving at every reset would slow short episodes, so a record may span several."""
        before = self.state.save() if self.state and self._first else None
        self._record = _Record(before, self._progress)
        if self.state and before:
            size = len(self.state.graph.parts) + before["values"].size // _BYTES_A_STEP
            self._record_length = min(size, LONGEST_REPLAY // 10)

    def _begin_episode(self, seed: int, row: Array, task: Task) -> None:
        self._seed, self._steps = seed, 0
        if self.state and not self.state.settled:
            self._first = {"seed": seed, "task": task, "state": self.state.save()}
            observation, info = _first_reset(self.env, self.state, seed, task)
        else:
            self._reseed()
            observation, info = _reset(self.env, self.tasked, seed, task)
        self._spaces.observation.encode(observation, info, row)
        if self._resume == "replay":
            self._record.episodes.append([seed, task, 0])
            self._record.checksums.append(zlib.crc32(row.data))

    def _reseed(self) -> None:
        if self._profile.reseed:
            GlobalGenerators().seed((self._seed + 0x9E3779B1 * self._steps) % 2**32)

    def step(self, action: Any, drawn: Array, row: Array) -> tuple[float, bool, bool, Any]:
        """Apply `action`, which the policy drew as the row `drawn`."""
        self._steps += 1
        self._reseed()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._spaces.observation.encode(observation, info, row)
        if not isinstance(reward, float):
            reward = as_number(reward)
        if self._resume == "replay" and self._steps <= LONGEST_REPLAY:
            record = self._record
            record.actions += drawn.tobytes()
            record.checksums.append(_checksum(row, reward))
            record.episodes[-1][-1] = self._steps
        return reward, bool(terminated), bool(truncated), info

    def snapshot(self) -> State:
        snapshot: State = {"resume": self._resume, "seed": self._seed, "steps": self._steps}
        if self._progress is not None:
            snapshot["progress"] = self._progress
        if self.tasked:
            snapshot["task"] = self.tasked.task
        if self.state:
            snapshot |= {"first": self._first, "now": self.state.save()}
        return snapshot | self._record.state_dict() if self._resume == "replay" else snapshot

    def restore(self, snapshot: State, *, in_episode: bool = True) -> str | None:
        """Raises `NotRestored` if the episode is lost. What outlasts it is then still restored."""
        if "resume" not in snapshot:
            return self._restore_format_1(snapshot, in_episode)
        self._first = snapshot.get("first")
        try:
            self._refuse_to_go_on(snapshot, in_episode)
            if snapshot["resume"] == "state":
                self._load(snapshot)
            else:
                self._replay(snapshot)
        except NotRestored:
            self._remind(snapshot.get("progress"))
            if self.state and (carried := carried_by(snapshot)):
                carry_over(self.env, self.state, carried)
            raise
        finally:
            self._record_length = 0
        if names := ", ".join(self._profile.unsaved):
            return f"{names} could not be saved. To save it, {SAVE_IT_YOURSELF}"
        return None

    def _remind(self, progress: float | None) -> None:
        """Before saved values are loaded, for whatever a curriculum keeps outside of those."""
        if progress is not None:
            tell_progress(self.env, progress)
        self._progress = progress

    def _refuse_to_go_on(self, snapshot: State, in_episode: bool) -> None:
        if not in_episode:
            raise NotRestored("env.replay_on_resume is false")
        if "fresh" in (self._profile.resume, snapshot.get("resume")):
            unsaved = self._profile.unsaved and f"{', '.join(self._profile.unsaved)} is not saved"
            raise NotRestored(unsaved or "its seed and actions do not fix an episode")
        if "actions" in snapshot and snapshot["steps"] > LONGEST_REPLAY:
            raise NotRestored(f"an episode is over {LONGEST_REPLAY:,} steps, too long to replay")

    def _load(self, snapshot: State) -> None:
        assert self.state
        if (lost := snapshot["now"]["lost"]) and not snapshot["now"]["state_dicts"]:
            raise NotRestored(f"{', '.join(lost)} could not be saved")
        self._remind(snapshot.get("progress"))
        carry_over(self.env, self.state, snapshot)
        self._resume, self._seed, self._steps = "state", snapshot["seed"], snapshot["steps"]
        if snapshot["now"]["state_dicts"] or self.tasked:  # which may rely on their own reset
            _reset(self.env, self.tasked, self._seed, snapshot.get("task"))
            self.state.load(snapshot["now"])

    def _replay(self, snapshot: State) -> None:
        state, before = self.state if self._first else None, snapshot["before"]
        self._remind(snapshot.get("first_progress"))
        if state and before:
            carry_over(self.env, state, snapshot | {"now": before})
        elif state:
            state.load(snapshot["first"]["state"])
        self._record, told = _Record(before, self._progress), dict(snapshot.get("told", ()))
        calls = self._play(snapshot["episodes"], snapshot["actions"])
        for _, expected in zip(calls, snapshot["checksums"], strict=True):
            if self._record.checksums[-1] != expected:
                raise NotRestored(_DIFFERS)
            if (fraction := told.get(len(self._record.checksums))) is not None:
                self.set_progress(fraction)
        if state:  # other instances have moved these on in the meantime
            state.load(snapshot["now"], only_shared=True)

    def _play(self, episodes: Any, actions: Array) -> Iterator[tuple[Array, float | None]]:
        """The observation and reward of each reset and step, one call at a time."""
        row, rows = self._spaces.observation.empty(), actions.reshape(-1, self._spaces.action.size)
        moves = zip(self._spaces.action.decode(rows), rows, strict=True)
        self._resume = "replay"
        for seed, task, steps in episodes:
            worlds = _box2d_worlds(self.env)
            self._begin_episode(seed, row, task)
            if any(world is earlier for world in _box2d_worlds(self.env) for earlier in worlds):
                # As in BipedalWalker, where a replay can match and a later step still differ.
                raise NotRestored("its Box2D world outlives a reset")
            yield row, None
            for left in reversed(range(steps)):
                reward, terminated, truncated, _ = self.step(*next(moves), row)
                if left and (terminated or truncated):
                    raise NotRestored(_DIFFERS)
                yield row, reward

    def _restore_format_1(self, snapshot: State, in_episode: bool) -> str | None:
        """It has either the `state_dict`, or the episode's actions and one checksum for all."""
        seed, task, steps = snapshot.get("seed", 0), snapshot.get("task"), snapshot["steps"]
        if "own" in snapshot:
            base: Any = self.env.unwrapped
            self._resume = "state"
            self._begin_episode(seed, self._spaces.observation.empty(), task)
            base.np_random.bit_generator.state = snapshot["rng"]
            base.load_state_dict(copy.deepcopy(snapshot["own"]))
            set_clock(self.env, steps)
            self._steps = steps
        self._refuse_to_go_on(snapshot, in_episode)
        if "own" in snapshot:
            return None
        if "actions" not in snapshot:
            raise NotRestored("its state was saved by another implementation of it")
        checksum = 0
        for row, reward in self._play([(seed, task, steps)], snapshot["actions"]):
            checksum = _checksum(row, reward, checksum)
        if checksum != snapshot["checksum"]:
            raise NotRestored(_DIFFERS)
        doubt = "the release that saved it kept nothing of its earlier episodes"
        return doubt if self.state else None


@dataclass
class _Record:
    """All that has been done to an environment since its plain data was `before`."""

    before: State | None
    first_progress: float | None  # what its curriculum had been told by then
    told: list[tuple[int, float]] = field(default_factory=list)  # and since, after so many calls
    episodes: list[list[Any]] = field(default_factory=list)  # the seed, task and steps of each
    actions: bytearray = field(default_factory=bytearray)
    checksums: "array[int]" = field(default_factory=lambda: array("I"))  # of each reset and step

    def state_dict(self) -> State:
        return {
            "before": self.before,
            "first_progress": self.first_progress,
            "told": list(self.told),
            "episodes": [tuple(episode) for episode in self.episodes],
            "actions": np.frombuffer(bytes(self.actions), np.float32),
            "checksums": np.array(self.checksums, np.int64),
        }


def _checksum(row: Array, reward: float | None, start: int = 0) -> int:
    checksum = zlib.crc32(row.data, start)
    return checksum if reward is None else zlib.crc32(struct.pack("d", reward), checksum)


def _first_reset(env: Env, state: EnvState, seed: int, task: Task) -> tuple[Any, dict[str, Any]]:
    """It must depend on its seed alone, since every restored instance repeats it."""
    with GlobalGenerators().borrowed(seed):
        result = _reset(env, tasked_of(env), seed, task)
    state.settle()
    return result


def _reset(env: Env, tasked: Tasked | None, seed: int, task: Task) -> tuple[Any, dict[str, Any]]:
    if tasked:
        tasked.set_task(task)  # first, as it may choose what lies under the wrappers
    return seeded_reset(env, seed)


def _box2d_worlds(env: Env) -> list[object]:
    return [value for value in vars(env.unwrapped).values() if type(value).__name__ == "b2World"]


def for_evaluation(env: Env, profile: EnvProfile, carried: State | None, progress: float) -> Env:
    """`env`, from where a training environment stood. Closing it undoes what others could see."""
    if not (state := state_of(env, profile)):
        return env
    wrapper = _FromTraining(env, state, carried, progress, hold=profile.seed_suffices)
    if tasked := tasked_of(env):  # which stays outermost, for its `set_task`
        tasked.set_task(None)
        tasked.env = wrapper
    return env if tasked else wrapper


class _FromTraining(gym.Wrapper[Any, Any, Any, Any]):
    """With `hold`, every seeded episode begins from `carried`, so a curriculum keeps its level."""

    def __init__(
        self, env: Env, state: EnvState, carried: State | None, progress: float, *, hold: bool
    ) -> None:
        self._state, self._tasked = state, tasked_of(env)
        super().__init__(self._tasked.env if self._tasked else env)
        if carried:
            try:
                carry_over(env, state, carried)
            except NotRestored as reason:
                raise InputError(
                    f"The environment cannot be as training left it: {reason}."
                ) from None
            for layer in state.envs.values():
                if isinstance(layer, NormalizeObservation | NormalizeReward):
                    layer.update_running_mean = False
        tell_progress(env, progress)
        self._stale = state.code_left_out(carried["now"]) if carried else {}
        self._held = state.save() if carried and hold else None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._held and seed is not None:
            self._state.load(self._held, generators=False)
            if self._tasked:
                self._tasked.apply(self._tasked.task)
        result = self.env.reset(seed=seed, options=options)
        while self._stale:
            (path, name), first = self._stale.popitem()
            if self._state.graph.parts[path].read(name) is first:
                _say_stale(join(path, name))
        return result

    def close(self) -> None:
        self._state.close()


@functools.cache
def _say_stale(name: str) -> None:
    log.warning(
        "Training has replaced %s with something that cannot be saved, so evaluation plays with "
        "the first one. Make it anew in every reset, or %s.",
        name,
        SAVE_IT_YOURSELF,
    )
