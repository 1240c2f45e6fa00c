"""Opening what a run has learned, for `rlrun eval`, `rlrun export` and `rlrun.load_policy`."""

import os
from dataclasses import dataclass
from pathlib import Path

from rlrun.analysis.trained import TrainedPolicy
from rlrun.cli.assembly import numerics, read_settings
from rlrun.cli.construct import check
from rlrun.cli.copies import Copies
from rlrun.cli.policies import count_envs, make_policy
from rlrun.cli.trust import for_acting
from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError
from rlrun.nets.policy import Policy
from rlrun.run.checkpoints import Checkpoint, Checkpoints, Which
from rlrun.run.directory import RunDirectory
from rlrun.run.settings import RunSettings


@dataclass(frozen=True)
class Saved:
    policy: Policy
    env: EnvFactory
    settings: RunSettings
    n_envs: int
    checkpoint: Checkpoint
    run: RunDirectory
    copies: Copies


def open_saved(path: Path, which: Which | None, *, trusted: bool, remedy: str) -> Saved:
    run, epoch = RunDirectory.find(path)
    if which is None:
        which = "last" if epoch is None else epoch
    elif epoch is not None:
        raise InputError(f"{path} is already one checkpoint, so do not choose another.")
    config, copies = run.config(), Copies(run, trusted, remedy)
    copies.admit(run, for_acting(config))
    checkpoint = Checkpoints(run, networks_only=True).find(check("checkpoint", which, Which))
    settings = read_settings(config)
    with numerics(settings):
        policy, env = make_policy(config, settings.seed, copies)
    checkpoint.load_networks({"policy": policy})
    n_envs = count_envs(config)
    return Saved(policy, env, settings, n_envs, checkpoint, run, copies)


def load_policy(
    path: str | os.PathLike[str], *, checkpoint: Which | None = None, trust: bool = False
) -> TrainedPolicy:
    """The policy of a run, or of one of its checkpoints.

    `checkpoint` is "last" (the default), "best" or an epoch. `trust` allows importing the code that
    the run names outside rlrun.
    """
    saved = open_saved(Path(path), checkpoint, trusted=trust, remedy="trust=True")
    return TrainedPolicy(saved.policy, saved.env, saved.settings.seed)
