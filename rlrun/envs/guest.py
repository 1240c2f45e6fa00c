"""An environment that plays beside those of training, or after them, as evaluation's do."""

from typing import Any

import gymnasium as gym

from rlrun.envs.findings import Findings
from rlrun.envs.group import NotRestored
from rlrun.envs.normalizers import freeze
from rlrun.envs.replayable import carry_over, state_of
from rlrun.envs.state import EnvState
from rlrun.envs.tasks import Tasked, tasked_of
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError
from rlrun.types import State


def guest(env: Env, findings: Findings, carried: State | None) -> Env:
    """`env`, from where a training environment stood. Closing it undoes what others could see."""
    if not (state := state_of(env, findings)):
        return env
    if carried:
        try:
            carry_over(env, state, carried)
        except NotRestored as reason:
            raise InputError(f"The environment cannot be as training left it: {reason}.") from None
        freeze(state.envs.values())
    held = state.save() if carried and findings.seed_suffices else None
    if tasked := tasked_of(env):  # which stays outermost, for its `set_task`
        tasked.set_task(None)
        tasked.env = _Guest(tasked.env, state, held, tasked)
        return env
    return _Guest(env, state, held, None)


class _Guest(gym.Wrapper[Any, Any, Any, Any]):
    """Every seeded episode begins from `held`, so that a curriculum stays at its level."""

    def __init__(self, env: Env, state: EnvState, held: State | None, tasked: Tasked | None):
        super().__init__(env)
        self._state, self._held, self._tasked = state, held, tasked

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._held and seed is not None:
            self._state.load(self._held, generators=False)
            if self._tasked:
                self._tasked.apply(self._tasked.task)
        return self.env.reset(seed=seed, options=options)

    def close(self) -> None:
        self._state.close()
