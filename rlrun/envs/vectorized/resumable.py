"""Saving a vector environment whole, by its values. Its copies are never replayed."""

import numpy as np
from gymnasium.wrappers.vector import NormalizeObservation, NormalizeReward

from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.profile import EnvProfile
from rlrun.envs.state.env_state import EnvState
from rlrun.envs.state.replayable import carried_by
from rlrun.envs.vectorized.copies import Copies
from rlrun.envs.wrappers import curricula, tell_progress
from rlrun.errors import InputError, NotRestored
from rlrun.types import State


class ResumableCopies:
    def __init__(self, copies: Copies, profile: EnvProfile) -> None:
        self.copies, self._profile = copies, profile
        self.state: EnvState | None = None
        if profile.saves != "nothing":
            self.state = EnvState(copies.env, deep=profile.saves == "all", always=profile.always)
        self._first: State | None = None  # how the first reset came about
        self._progress: float | None = None
        self._borrowed = False  # whether it plays beside training, which it must leave as it was

    def restart(self, seed: int | None) -> None:
        if not self.state or self.state.settled:
            return self.copies.restart(seed)
        # Every restored instance repeats the first reset, so that must depend on its seed alone.
        seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        self._first = {"seed": seed, "state": self.state.save()}
        with GlobalGenerators().borrowed(seed):
            self.copies.restart(seed)
        return self.state.settle()

    def set_progress(self, fraction: float) -> None:
        if fraction != self._progress and curricula(self.copies.env):
            tell_progress(self.copies.env, fraction)
            self._progress = fraction

    def state_dict(self) -> State:
        state: State = {"progress": self._progress, "steps": self.copies.steps}
        if self.state:
            state |= {"first": self._first, "now": self.state.save()}
        return state | self.copies.state_dict() if self._profile.resume == "state" else state

    def restore(self, state: State, *, in_episode: bool = True) -> None:
        if state["progress"] is not None:
            self.set_progress(state["progress"])
        self._carry_over(carried_by(state))
        self.copies.steps = state["steps"]
        if not in_episode:
            raise NotRestored("env.replay_on_resume is false")
        if self._profile.resume != "state" or "shown" not in state:
            raise NotRestored("the state of its copies cannot be saved")
        if (lost := state["now"]["lost"]) and not state["now"]["state_dicts"]:
            raise NotRestored(f"{', '.join(lost)} could not be saved")
        self.copies.load_state_dict(state)

    def _carry_over(self, carried: State | None) -> None:
        """Afterwards no copy is at a known place in its episode."""
        if self.state and carried:
            self.state.load(carried["first"]["state"])
            self.restart(carried["first"]["seed"])
            self.copies.fresh[:] = False
            self.state.load(carried["now"])

    def for_evaluation(self, carried: State | None, progress: float) -> None:
        """Begin where the environment of training stood."""
        self._borrowed = True
        try:
            self._carry_over(carried)
        except NotRestored as reason:
            raise InputError(f"The environment cannot be as training left it: {reason}.") from None
        for layer in self.state.envs.values() if self.state and carried else ():
            if isinstance(layer, NormalizeObservation | NormalizeReward):
                layer.update_running_mean = False
        self.set_progress(progress)

    def close(self) -> None:
        (self.state if self.state and self._borrowed else self.copies.env).close()
