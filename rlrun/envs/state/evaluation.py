"""An environment that plays beside those of training, or after them, as evaluation's do."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from rlrun.envs.profile import EnvProfile
from rlrun.envs.state import EnvState
from rlrun.envs.state.replayable import SAVE_IT_YOURSELF, carry_over, state_of
from rlrun.envs.tasks.family import Tasked, tasked_of
from rlrun.envs.wrappers import Env
from rlrun.envs.wrappers.normalizers import freeze
from rlrun.errors import InputError, NotRestored
from rlrun.types import State

log = logging.getLogger(__name__)


def guest(env: Env, profile: EnvProfile, carried: State | None) -> Env:
    """`env`, from where a training environment stood. Closing it undoes what others could see."""
    if not (state := state_of(env, profile)):
        return env
    stale = {}
    if carried:
        try:
            carry_over(env, state, carried)
        except NotRestored as reason:
            raise InputError(f"The environment cannot be as training left it: {reason}.") from None
        freeze(state.envs.values())
        stale = state.rules_left_out(carried["now"])
    held = state.save() if carried and profile.seed_suffices else None
    if tasked := tasked_of(env):  # which stays outermost, for its `set_task`
        tasked.set_task(None)
        tasked.env = _Guest(tasked.env, state, held, tasked, stale)
        return env
    return _Guest(env, state, held, None, stale)


class _Guest(gym.Wrapper[Any, Any, Any, Any]):
    """Every seeded episode begins from `held`, so that a curriculum stays at its level."""

    def __init__(
        self,
        env: Env,
        state: EnvState,
        held: State | None,
        tasked: Tasked | None,
        stale: dict[str, Callable[[], bool]],
    ) -> None:
        super().__init__(env)
        self._state, self._held, self._tasked, self._stale = state, held, tasked, stale

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._held and seed is not None:
            self._state.load(self._held, generators=False)
            if self._tasked:
                self._tasked.apply(self._tasked.task)
        result = self.env.reset(seed=seed, options=options)
        while self._stale:
            name, is_still_there = self._stale.popitem()
            if is_still_there():
                _say_stale(name)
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
