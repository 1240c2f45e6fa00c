"""An environment that plays beside those of training, or after them, as evaluation's do."""

import functools
import logging
from typing import Any

import gymnasium as gym

from rlrun.envs.profile import EnvProfile
from rlrun.envs.state import EnvState
from rlrun.envs.state.replayable import SAVE_IT_YOURSELF, carry_over, state_of
from rlrun.envs.tasks.family import tasked_of
from rlrun.envs.wrappers import Env
from rlrun.envs.wrappers.normalizers import freeze
from rlrun.errors import InputError, NotRestored
from rlrun.types import State

log = logging.getLogger(__name__)


def for_evaluation(env: Env, profile: EnvProfile, carried: State | None) -> Env:
    """`env`, from where a training environment stood. Closing it undoes what others could see."""
    if not (state := state_of(env, profile)):
        return env
    wrapper = _FromTraining(env, state, carried, hold=profile.seed_suffices)
    if tasked := tasked_of(env):  # which stays outermost, for its `set_task`
        tasked.set_task(None)
        tasked.env = wrapper
    return env if tasked else wrapper


class _FromTraining(gym.Wrapper[Any, Any, Any, Any]):
    """With `hold`, every seeded episode begins from `carried`, so a curriculum keeps its level."""

    def __init__(self, env: Env, state: EnvState, carried: State | None, *, hold: bool) -> None:
        self._state, self._tasked = state, tasked_of(env)
        super().__init__(self._tasked.env if self._tasked else env)
        if carried:
            try:
                carry_over(env, state, carried)
            except NotRestored as reason:
                raise InputError(
                    f"The environment cannot be as training left it: {reason}."
                ) from None
            freeze(state.envs.values())
        self._stale = state.rules_left_out(carried["now"]) if carried else {}
        self._held = state.save() if carried and hold else None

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
