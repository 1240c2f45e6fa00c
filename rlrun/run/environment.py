"""What a run keeps of its environment: its profile, and the state that it carries."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import pydantic

from rlrun.envs.factory import EnvFactory
from rlrun.envs.profile import EnvProfile
from rlrun.errors import InputError
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.directory import RunDirectory
from rlrun.sampling.evaluation import carried_in

log = logging.getLogger(__name__)


def profile_of(run: RunDirectory | None) -> EnvProfile:
    if run is None:
        return EnvProfile()
    try:
        return pydantic.TypeAdapter(EnvProfile).validate_python(run.record().get("environment"))
    except pydantic.ValidationError:
        raise InputError(f"{run.path / 'run.json'} is damaged. Restore it from a copy.") from None


def as_left_by(checkpoint: Checkpoint, env: EnvFactory, changed: Sequence[str] = ()) -> EnvFactory:
    """Environments that begin with the curriculum, statistics and so on of that checkpoint.

    An attribute with the name of a `changed` argument is not restored, or that would be undone.
    """
    if env.profile.saves == "nothing" or {"env.id", "env.wrappers"}.intersection(changed):
        return replace(env, carried=[])
    if cause := checkpoint.damage(["sampler"]):
        log.warning(
            "In %s, %s. Without it, the environment starts as new, and not as training left it.",
            checkpoint.path,
            cause,
        )
        return replace(env, carried=[])
    carried = carried_in(checkpoint.read("sampler"))
    for each in filter(None, carried):
        each["now"]["given"] = [key.rpartition(".")[2] for key in changed]
    return replace(env, carried=carried)
