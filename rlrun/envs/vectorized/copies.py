"""Stepping a vector environment, with the same outcome in every autoreset mode.

| Mode | When an episode ends, `step` returns | The next episode's first observation comes |
|---|---|---|
| Next step | Its last observation | From the following step, which is a filler for that copy |
| Same step | The next one's first, with the last in `info` or nowhere | At once |
| Disabled | Its last observation | From a `reset` of those copies |
"""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv

from rlrun.envs.info import NO_FINAL_OBSERVATION
from rlrun.envs.masks import mask_method, mask_path
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.arrays import actions_of
from rlrun.envs.spaces.nested import assemble, subspaces, value_at
from rlrun.envs.vectorized import reading
from rlrun.envs.vectorized.reading import MASK, Misfit, Seen
from rlrun.errors import InputError, RunError
from rlrun.types import Array, State

DECLARE_MODE = (
    'Set metadata = {"autoreset_mode": MODE}, where MODE is gymnasium.vector.AutoresetMode.'
    "NEXT_STEP, SAME_STEP or DISABLED."
)


class Outcome(NamedTuple):
    observation: Seen  # what the step led to, before any reset
    reward: Array  # [B]
    terminated: Array  # [B]
    truncated: Array  # [B]
    info: dict[str, Array]  # each [B]


def autoreset_mode(env: VectorEnv) -> AutoresetMode | None:
    """None if it does not say."""
    if (given := env.metadata.get("autoreset_mode")) is None:
        return None
    for mode in AutoresetMode:
        if given == mode or str(given).replace("_", "").lower() == mode.value.lower():
            return mode
    raise InputError(f"The environment's autoreset_mode is {given!r}. {DECLARE_MODE}")


class Copies:
    """`space` is the part of one copy's observation that is wanted.

    With `frames` above 1, each leaf has that many observations along a new second axis.
    """

    def __init__(
        self,
        env: VectorEnv,
        space: Space[Any],
        actions: ActionCodec,
        *,
        frames: int = 1,
        time_limit: int | None = None,
    ) -> None:
        self.env, self.space, self.actions = env, space, actions
        self._frames, self._time_limit = frames, time_limit
        self._mode, self._all = autoreset_mode(env), np.arange(env.num_envs)
        self._mask_method = mask_method(env) or _masks_of_members(env)
        self._mask_path = mask_path(env.single_observation_space)
        self._device: Any = None  # of its tensors, if it gives those
        self.steps = 0
        self.now: Seen = {}  # what each copy shows, after any reset
        self.fresh = np.zeros(env.num_envs, bool)  # at the start of an episode
        self.resetting = self.fresh.copy()  # so that the next step is a filler
        self._clock = np.zeros(env.num_envs, np.int64)

    def restart(self, seed: int | None) -> None:
        if seed is not None and self.env.unwrapped._np_random_seed != -1:  # unless it has its own
            VectorEnv.reset(self.env.unwrapped, seed=seed)  # for one that forgets to call super()
        with self._naming("the reset before step", self.steps + 1):
            observation, info = _sized(self.env.reset(seed=seed), 2, "reset")
            first = self._read(observation, info or {})
        leaf = value_at(observation, next(subspaces(self.space, "observation"))[0])
        self._device = leaf.device if hasattr(leaf, "requires_grad") else None
        self.now = {path: self._stack_of(path, values) for path, values in first.items()}
        self.fresh, self.resetting = np.ones_like(self.fresh), np.zeros_like(self.fresh)
        self._clock[:] = 0

    def step(self, action: Array, active: Array | None = None) -> Outcome:
        """Rows [N, A] for the first N copies, of which the `active` [N] ones count.

        Any other takes an allowed action that means nothing, as the outcome of a filler does.
        """
        if len(action) < len(self._all) or (active is not None and MASK in self.now):
            middle = np.full((len(self._all), self.actions.n_features), 0.5)
            given, action = (
                action,
                self.actions.at_random(middle, self.now.get(MASK, middle[:, :0])),
            )
            counts = np.ones(len(given), bool) if active is None else active
            action[: len(given)][counts] = given[counts]
        outcome = self._step(action)
        if self.resetting.all():  # so that no step is a filler for everyone
            self._step(action)
        return outcome

    def _step(self, action: Array) -> Outcome:
        self.steps += 1
        returned = self.env.step(self._for_env(action))
        with self._naming("step", self.steps):
            observation, reward, terminated, truncated, info = _sized(returned, 5, "step")
            if not isinstance(info := info or {}, Mapping):
                raise Misfit(f"the info is a {type(info).__name__}, and must be one dict")
            reward = reading.per_copy(reward, self._all, (), "reward").astype(float, copy=False)
            terminated = reading.flags(terminated, self._all, "terminated")
            truncated = reading.flags(truncated, self._all, "truncated")
            shown, filler = self._read(observation, info), self.resetting
            if self._mode is None:
                self._check_next_step(filler & ((reward != 0) | terminated | truncated), info)
            self._clock += ~filler
            if self._time_limit:
                truncated |= self._clock >= self._time_limit
            terminated, truncated = terminated & ~filler, truncated & ~filler
            ended = terminated | truncated
            numbers, after = reading.numbers(info, ended), self._pushed(shown)
            if self._mode == AutoresetMode.SAME_STEP and np.count_nonzero(ended):
                after, unknown = self._with_final(shown, info, ended)
                numbers[NO_FINAL_OBSERVATION] = (unknown & ~terminated).astype(float)
            elif self._mode == AutoresetMode.DISABLED and np.count_nonzero(ended):
                begun = self.env.reset(options={"reset_mask": ended.copy()})
                observation, info = _sized(begun, 2, "reset")
                shown = self._read(observation, info or {})
        late = self._mode in (AutoresetMode.NEXT_STEP, None)
        self.fresh, self.resetting = (filler, ended) if late else (ended, filler)
        self._go_on(after, shown)
        return Outcome(after, reward, terminated, truncated, numbers)

    def _go_on(self, after: Seen, first: Seen) -> None:
        """The fresh copies show their rows of `first`."""
        self.now = after
        if (fresh := np.flatnonzero(self.fresh)).size:
            self.now = {path: values.copy() for path, values in after.items()}
            for path, values in self.now.items():
                values[fresh] = self._stack_of(path, first[path][fresh])
            self._clock[fresh] = 0

    def _with_final(self, shown: Seen, info: Mapping[str, Any], ended: Array) -> tuple[Seen, Array]:
        """Where an episode's last observation is unknown [B], the one before stands in for it."""
        known, final = reading.final_observations(info, self.space, ended)
        led_to = {path: values.copy() for path, values in shown.items()}
        for path, values in final.items():
            led_to[path][known] = values
        if MASK in led_to:
            last = reading.mask_in(reading.final_info(info), self.actions, self._all)
            led_to[MASK][ended] = True if last is None else last[ended]
            if last is None and self._mask_path in final:
                led_to[MASK][known] = reading.masks(final[self._mask_path], self.actions, known)
            elif last is None and self._mask_method:  # it speaks of the new episode
                known = known[:0]
        after, unknown = self._pushed(led_to), ended.copy()
        unknown[known] = False
        for path, values in after.items():
            values[unknown] = self.now[path][unknown]
        return after, unknown

    def _check_next_step(self, busy: Array, info: Mapping[str, Any]) -> None:
        """Gymnasium's default is assumed, and taking another mode for it would spoil learning."""
        if reading.has_final(info):
            raise Misfit(f"the info shows that it resets in the same step. {DECLARE_MODE[:-1]}")
        if np.count_nonzero(busy):
            raise Misfit(
                f"copy {busy.argmax()} should only have reset, but it was rewarded or ended "
                f"again. {DECLARE_MODE[:-1]}"
            )

    def _read(self, observation: Any, info: Mapping[str, Any]) -> Seen:
        seen = reading.observations(observation, self.space, self._all)
        if self.actions.categories:
            mask = reading.mask_in(info, self.actions, self._all)
            if mask is None and (self._mask_method or self._mask_path):
                method, path = self._mask_method, self._mask_path or ()
                given = method() if method else value_at(observation, path)
                mask = reading.masks(given, self.actions, self._all)
            if mask is not None and self.now and MASK not in self.now:
                raise Misfit("there is an action mask, and reset gave none. Give it there too")
            if mask is not None or MASK in self.now:
                seen[MASK] = np.ones_like(self.now[MASK]) if mask is None else mask
        return seen

    def _stack_of(self, path: Any, first: Array) -> Array:
        stacks = self._frames > 1 and path != MASK
        return first[:, None].repeat(self._frames, axis=1) if stacks else first

    def _pushed(self, seen: Seen) -> Seen:
        if self._frames == 1:
            return seen
        return {
            path: x if path == MASK else np.concatenate([self.now[path][:, 1:], x[:, None]], 1)
            for path, x in seen.items()
        }

    def _for_env(self, action: Array) -> Any:
        leaves: Any = actions_of(self.actions, action).values()
        if self._device is not None:
            leaves = map(
                functools.partial(sys.modules["torch"].asarray, device=self._device), leaves
            )
        return assemble(self.actions.space, iter(leaves))

    @contextmanager
    def _naming(self, call: str, step: int) -> Iterator[None]:
        try:
            yield
        except Misfit as misfit:
            raise RunError(f"At {call} {step} of the vector environment, {misfit}.") from None

    def state_dict(self) -> State:
        arrays = {"fresh": self.fresh, "resetting": self.resetting, "clock": self._clock}
        now = [values.copy() for values in self.now.values()]
        return {name: x.copy() for name, x in arrays.items()} | {"steps": self.steps, "shown": now}

    def load_state_dict(self, state: State) -> None:
        """After a `restart`."""
        self.fresh, self.resetting = state["fresh"].copy(), state["resetting"].copy()
        self._clock, self.steps = state["clock"].copy(), state["steps"]
        self.now = dict(zip(self.now, state["shown"], strict=True))


def _sized(returned: Any, count: int, method: str) -> Any:
    if not isinstance(returned, tuple | list) or len(returned) != count:
        raise Misfit(f"{method} must return {count} values, as in Gymnasium's API")
    return returned


def _masks_of_members(env: VectorEnv) -> Callable[[], Array] | None:
    """A `SyncVectorEnv` does not pass on the methods of the environments in it."""
    methods = [mask_method(member) for member in getattr(env.unwrapped, "envs", ())]
    if not (methods and all(methods)):
        return None
    return lambda: np.array([method() for method in methods if method])
