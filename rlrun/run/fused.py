"""Whether a run compiles its updates.

That never goes by the clock or the cache, so a command always gives the same results.
"""

import logging

from rlrun.compile import Compiler
from rlrun.compile.cache import find_compiler
from rlrun.config.schedules import batch_steps
from rlrun.errors import InputError
from rlrun.nets.policy import TorchActor
from rlrun.run.loop import Loop

log = logging.getLogger(__name__)

STEPS_TO_REPAY = 1500  # small gradient steps, which eagerly lose about the time of a first build
_TORCH_ACTION, _NUMPY_ACTION = 0.15, 0.02  # what acting once loses, in such steps
_REMEDY = "Install g++ or clang++, or name one in CXX"


def choose_compiler(loop: Loop, earlier: bool | None) -> bool | None:
    """Give `loop` a compiler or not. Returns what `auto` chose, which is `earlier` on a resume."""
    fused, repays = loop.settings.fused, _repays(loop)
    wanted = (repays if earlier is None else earlier) if fused == "auto" else fused
    can_build = loop.settings.device == "cuda" or find_compiler() is not None
    if fused is True and not can_build:
        raise InputError(f"fused=true needs a C++ compiler. {_REMEDY}, or use fused=auto.")
    if wanted:
        loop.compiler = Compiler(required=fused is True, native=can_build, pads=_may_pad(loop))
        if not can_build:
            log.warning("There is no C++ compiler, so updates are slower. %s.", _REMEDY)
    elif fused == "auto" and repays:
        log.info("Updates run eagerly, as they have so far. fused=true would be quicker.")
    return wanted if fused == "auto" else None


def _may_pad(loop: Loop) -> bool:
    """A subclass's objective might count the padding."""
    return loop.algorithm.is_built_in and _sizes_vary(loop)


def _sizes_vary(loop: Loop) -> bool:
    """As batches of episodes do, and those with copies that reset or agents that leave."""
    return loop.settings.batch_episodes is not None or loop.env.profile.has_gaps


def _repays(loop: Loop) -> bool:
    settings, policy = loop.settings, loop.algorithm.policy
    if _sizes_vary(loop) and not _may_pad(loop):
        return False
    size = batch_steps(settings.batch_size, settings.batch_episodes)
    epochs = settings.n_epochs or (settings.total_steps or 0) / size
    if not (updates := loop.algorithm.planned_updates(epochs, size)):
        return False
    action = _TORCH_ACTION if isinstance(policy.actor(), TorchActor) else _NUMPY_ACTION
    acting = action * epochs * size / loop.sampler.n_envs
    return updates * policy.sequence_length**0.5 + acting >= STEPS_TO_REPAY
