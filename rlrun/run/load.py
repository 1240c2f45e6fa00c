"""Opening what a run has learned, for `rlrun eval`, `rlrun export` and `rlrun.load_policy`."""

from dataclasses import dataclass, replace
from pathlib import Path

from rlrun.config.keys import Config
from rlrun.config.schema import check
from rlrun.config.settings import RunSettings, Version, read_settings
from rlrun.config.trust import for_acting
from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError
from rlrun.importer import UserCode
from rlrun.nets.policy import Policy
from rlrun.run.assets import RunAssets
from rlrun.run.build import numerics
from rlrun.run.checkpoints import Checkpoint, Checkpoints, Which
from rlrun.run.directory import RunDirectory
from rlrun.run.environment import as_left_by
from rlrun.run.history import config_for_acting
from rlrun.run.policies import count_envs, make_policy
from rlrun.run.upgrade import hides_its_masks


@dataclass(frozen=True)
class Saved:
    policy: Policy
    env: EnvFactory
    settings: RunSettings
    n_envs: int
    checkpoint: Checkpoint
    run: RunDirectory
    copies: RunAssets
    config: Config
    code: UserCode


def open_saved(
    path: Path, which: int | str | None, *, trusted: bool, remedy: str, code: Version | None = None
) -> Saved:
    """Whatever then makes or steps its environments must do so with `Saved.code` active."""
    run, epoch = RunDirectory.find(path)
    if which is None:
        which = "last" if epoch is None else epoch
    elif epoch is not None:
        raise InputError(f"{path} is already one checkpoint, so do not choose another.")
    copies = RunAssets(run, trusted, remedy)
    copies.admit(run, for_acting(run.config()))
    checkpoint = Checkpoints(run, networks_only=True).find(check("checkpoint", which, Which))
    config = config_for_acting(run, checkpoint.epoch)
    wanted = check("code", code or "saved", Version)
    own = copies.code_of(run, checkpoint.epoch, for_acting(config), wanted)
    run = copies.run = RunDirectory(own.code.reach(run.path))
    checkpoint = replace(checkpoint, path=own.code.reach(checkpoint.path))
    settings = read_settings(config)
    with own.code.active(), numerics(settings):
        policy, env = make_policy(config, settings.seed, copies)
        if hides_its_masks(checkpoint, env, policy.spaces):
            copies.profile = replace(env.profile, masks="info")
            policy, env = make_policy(config, settings.seed, copies)
        own.settle()
        checkpoint.load_networks({"policy": policy})
    env, n_envs = as_left_by(checkpoint, env), count_envs(config)
    return Saved(policy, env, settings, n_envs, checkpoint, run, copies, config, own.code)
