"""The short trial that learns whether a vector environment can be saved in mid-episode.

One instance is saved after a few steps and goes on. A second is restored, and must do the same.
"""

import logging
from contextlib import closing
from dataclasses import replace
from typing import Literal

import numpy as np

from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.mujoco.task import MujocoTask
from rlrun.envs.profile import EnvProfile
from rlrun.envs.spaces import Spaces
from rlrun.envs.state.replayable import SAVE_IT_YOURSELF
from rlrun.envs.vectorized.adapters import VectorRows
from rlrun.envs.vectorized.factory import VectorFactory
from rlrun.errors import InputError, NotRestored, RunError

log = logging.getLogger(__name__)

_STEPS = 5  # before the save, after it, and after a further reset


def try_vector(env: VectorFactory, spaces: Spaces, code: str | None) -> None:
    """Fill in `env.profile`, unless it is known for this `code`, and say what a resume will do."""
    profile = env.profile
    if not (env.replay_on_resume and env.may_resume_exactly):
        profile.resume, profile.instances = "fresh", 0
    elif not profile.instances or profile.code != code:
        try:
            with GlobalGenerators().borrowed(0):
                _fill_profile(env, spaces)
        except RunError as error:
            raise InputError(str(error)) from None
        profile.instances, profile.code = 1, code
    if profile.resume == "state" and profile.unsaved:
        log.warning(
            "%s cannot be saved, and so would start again on a resume. Keep it as plain data, such "
            "as a list and an index, or %s.",
            *(", ".join(profile.unsaved), SAVE_IT_YOURSELF),
        )
    if profile.resume == "fresh" and env.replay_on_resume:
        cause = f" ({', '.join(profile.unsaved)})" * bool(profile.unsaved)
        log.warning(
            "The state of %s cannot all be saved%s. So a resume will start fresh episodes, and "
            "will not be exact.%s",
            *(env.id, cause, f" To change that, {SAVE_IT_YOURSELF}." * env.may_resume_exactly),
        )


def _fill_profile(env: VectorFactory, spaces: Spaces) -> None:
    found, raised = _trial(env, spaces, "all")
    if found.resume == "fresh":  # restoring its attributes may do the harm
        careful, _ = _trial(env, spaces, "state_dict")
        if careful.resume != "fresh" or raised:
            found = replace(careful, unsaved=found.unsaved * (careful.resume == "fresh"))
    for name in ("saves", "resume", "always", "unsaved"):
        setattr(env.profile, name, getattr(found, name))


def _trial(
    env: VectorFactory, spaces: Spaces, saves: Literal["all", "state_dict"]
) -> tuple[EnvProfile, bool]:
    """What it found, and whether the restored instance failed outright."""
    profile, generators = replace(env.profile, saves=saves, resume="state"), GlobalGenerators()
    profile.always, env = [], replace(env, profile=profile, carried=None)
    generators.seed(0)  # so that constructors draw alike from these
    with closing(env.make_vector(env.n_envs, spaces)) as first:
        state = first.resumable.state
        assert state
        drawn = state.digests()
        state.always += drawn
        first.set_progress(0.0)
        first.restart(0)
        large = state.large_arrays(env.n_envs)  # of which a look at some rows would miss a change
        state.always += large
        _play(first, 0)
        saved, drawing = first.state_dict(), generators.state_dict()
        expected = _going_on(first)
        base = first.resumable.copies.env.unwrapped
        own_state_dict = saved["now"]["state_dicts"] and not isinstance(base, MujocoTask)
        iterators = [] if own_state_dict else state.iterators()  # which it may not have used yet
        unsaved = [*saved["now"]["lost"], *state.graph.opaque][:3]
    generators.seed(0)
    with closing(env.make_vector(env.n_envs, spaces)) as second:
        state = second.resumable.state
        assert state
        always = [key for key, own in state.digests().items() if drawn.get(key, own) != own] + large
        exact = raised = False
        try:
            second.restore(saved)
            generators.load_state_dict(drawing)
            exact = _going_on(second) == expected
        except NotRestored:
            pass
        except Exception:  # the first instance has shown that it plays well if left alone
            raised = True
    profile.always, profile.unsaved = always, iterators if exact else unsaved
    profile.resume = "state" if exact else "fresh"
    return profile, raised


def _going_on(rows: VectorRows) -> list[bytes]:
    """The reset has no seed, so it shows whether the environment's generators were restored."""
    outcomes = _play(rows, 1)
    rows.resumable.restart(None)
    return outcomes + _play(rows, 2)


def _play(rows: VectorRows, seed: int) -> list[bytes]:
    rng, outcomes = np.random.default_rng(seed), []
    actions, codec = rows.spaces.action, rows.spaces.observation
    for _ in range(_STEPS):
        allowed = codec.floats(rows.observe(np.arange(rows.size)))[:, codec.mask]
        action = actions.at_random(rng.random((rows.size, actions.n_features)), allowed)
        *arrays, _ = rows.step(action, None)
        outcomes += [array.tobytes() for array in arrays]
    return outcomes
