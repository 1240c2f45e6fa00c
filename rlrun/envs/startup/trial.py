"""The short trial before a run's first epoch, which learns how to treat its environment."""

import functools
import logging
from contextlib import closing
from dataclasses import dataclass, replace

from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.profile import EnvProfile
from rlrun.envs.remote import ProcessLost, Remote
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.observations import LateMask
from rlrun.envs.startup.experiment import Player, Rehearsal
from rlrun.envs.state.replayable import SAVE_IT_YOURSELF
from rlrun.errors import InputError, RunError

log = logging.getLogger(__name__)

_TIMEOUTS = 10  # that a whole trial may take, since one is the limit for a single step


class NeedsMasks(Exception):
    """Masks came only with a step. The policy must be built again, from these profile."""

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
    found = _elsewhere(env, spaces, timeout) if timeout else _Examiner(env, spaces).examine()
    if found is None:
        raise NeedsMasks(replace(profile, masks="info", instances=0))
    vars(profile).update(vars(found))
    _announce(env.id, profile)


@dataclass(frozen=True)
class _Examiner:
    env: EnvFactory
    spaces: Spaces

    def examine(self) -> EnvProfile | None:
        """None if the environment gave a mask that the policy was not built for."""
        try:
            with GlobalGenerators().borrowed(0):
                _learn(self.env, self.spaces)
        except LateMask:
            return None
        except RunError as error:
            raise InputError(str(error)) from None
        return self.env.profile

    def close(self) -> None:
        pass


def _elsewhere(
    env: EnvFactory, spaces: Spaces, timeout: float, tries: int = 3
) -> EnvProfile | None:
    try:
        with closing(Remote(functools.partial(_Examiner, env.portable(), spaces))) as examiner:
            examiner.answer()
            examiner.ask("examine")
            return examiner.answer(_TIMEOUTS * timeout)
    except ProcessLost as loss:
        if tries == 1:
            raise
        log.warning("%s It was in its trial, which begins again.", loss)
    return _elsewhere(env, spaces, timeout, tries - 1)


def _learn(env: EnvFactory, spaces: Spaces) -> None:
    profile, trial = env.profile, Rehearsal(env, spaces, "all")
    profile.saves, profile.unsaved = "all", trial.unsaved
    if trial.resume == "fresh" and trial.begins_alike:  # restoring its attributes may do the harm
        careful = Rehearsal(env, spaces, "state_dict")
        if careful.resume != "fresh" or (trial.raised and not careful.raised):
            profile.saves = "state_dict"
            profile.unsaved = [] if careful.script.middle["now"]["state_dicts"] else trial.lasting
            trial = careful
    profile.resume, profile.always, profile.isolated = trial.resume, trial.always, trial.shares
    profile.seed_suffices = trial.seed_suffices
    profile.reseed = trial.shares or trial.draws_globally
    if trial.shares and trial.resume != "fresh":
        with closing(env.make_vector(2, spaces)) as pair:
            pair.restore(0, trial.script.middle | {"resume": trial.resume})
            if not trial.script.is_followed(pair, Player(pair, index=1, seed=1).disturb):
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
