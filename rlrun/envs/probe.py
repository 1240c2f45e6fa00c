"""The short trial before a run's first epoch, which learns how to treat its environment."""

import functools
import logging
from contextlib import closing
from dataclasses import dataclass, replace

from rlrun.envs.factory import EnvFactory
from rlrun.envs.findings import Findings
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.observations import LateMask
from rlrun.envs.rehearsal import Player, Rehearsal
from rlrun.envs.remote import ProcessLost, Remote
from rlrun.envs.replayable import SAVE_IT_YOURSELF
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError, RunError

log = logging.getLogger(__name__)

_TIMEOUTS = 10  # that a whole trial may take, since one is the limit for a single step


class NeedsMasks(Exception):
    """Masks came only with a step. The policy must be built again, from these findings."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings


def try_out(env: EnvFactory, spaces: Spaces, instances: int, timeout: float | None = None) -> None:
    """Fill in `env.findings`, with at most `instances` open at once.

    With a `timeout` it happens in another process, for an environment that may crash or hang.
    """
    findings = env.findings
    if not env.replay_on_resume:
        findings.resume, findings.instances = "fresh", 0
        return
    findings.instances = min(instances, 2)
    found = _elsewhere(env, spaces, timeout) if timeout else _Examiner(env, spaces).examine()
    if found is None:
        raise NeedsMasks(replace(findings, masks="info", instances=0))
    vars(findings).update(vars(found))
    _announce(env.id, findings)


@dataclass(frozen=True)
class _Examiner:
    env: EnvFactory
    spaces: Spaces

    def examine(self) -> Findings | None:
        """None if the environment gave a mask that the policy was not built for."""
        try:
            with GlobalGenerators().borrowed(0):
                _learn(self.env, self.spaces)
        except LateMask:
            return None
        except RunError as error:
            raise InputError(str(error)) from None
        return self.env.findings

    def close(self) -> None:
        pass


def _elsewhere(env: EnvFactory, spaces: Spaces, timeout: float, tries: int = 3) -> Findings | None:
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
    findings, trial = env.findings, Rehearsal(env, spaces, "all")
    findings.saves, findings.unsaved = "all", trial.unsaved
    if trial.resume == "fresh" and trial.begins_alike:  # restoring its attributes may do the harm
        careful = Rehearsal(env, spaces, "state_dict")
        if careful.resume != "fresh" or (trial.raised and not careful.raised):
            findings.saves = "state_dict"
            findings.unsaved = [] if careful.script.middle["now"]["state_dicts"] else trial.lasting
            trial = careful
    findings.resume, findings.always, findings.isolated = trial.resume, trial.always, trial.shares
    findings.seed_suffices = trial.seed_suffices
    findings.reseed = trial.shares or trial.draws_globally
    if trial.shares and trial.resume != "fresh":
        with closing(env.group(2, spaces)) as pair:
            pair.restore(0, trial.script.middle | {"resume": trial.resume})
            if not trial.script.is_followed(pair, Player(pair, index=1, seed=1).disturb):
                raise InputError(
                    f"Instances of {env.id} disturb each other even from separate processes, as "
                    "through one file, port or device. Give each its own, or use sampler.n_envs=1 "
                    "and no eval.every."
                )


def _announce(name: str, findings: Findings) -> None:
    if findings.isolated:
        log.info("Instances of %s share one world, so each gets a process of its own.", name)
    if findings.resume == "fresh" and not findings.unsaved:
        log.info(
            "A seed and actions do not fix an episode of %s. So a resume will start fresh "
            "episodes, and never sends an action again.",
            name,
        )
    if findings.unsaved:
        log.warning(
            "%s cannot be saved, and so would start again on a resume. Keep it as plain data, such "
            "as a list and an index, or %s.",
            ", ".join(findings.unsaved),
            SAVE_IT_YOURSELF,
        )
