"""Opening what a run has learned, for `rlrun eval`, `rlrun export` and `rlrun.load_policy`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from rlrun.config import keys
from rlrun.config.keys import Config
from rlrun.config.meanings import Marks
from rlrun.config.saved import apply_overrides
from rlrun.config.schema import check
from rlrun.config.settings import RunSettings, Version, read_settings
from rlrun.config.trust import for_acting, for_the_network
from rlrun.envs.factory import EnvFactory
from rlrun.envs.profile import EnvProfile
from rlrun.envs.spaces.stored import rebuild_spaces
from rlrun.errors import InputError
from rlrun.importer import UserCode
from rlrun.marks import Key
from rlrun.nets.policy import Policy
from rlrun.run.assets import RunAssets
from rlrun.run.build import numerics
from rlrun.run.checkpoints import Checkpoint, Checkpoints, Which
from rlrun.run.code import RunCode
from rlrun.run.directory import RunDirectory
from rlrun.run.environment import as_left_by, profile_of
from rlrun.run.history import config_for_acting
from rlrun.run.policies import count_envs, make_network, make_policy
from rlrun.run.upgrade import hides_its_masks
from rlrun.secrets import read_variables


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
    path: Path,
    which: int | str | None,
    *,
    trusted: bool,
    remedy: str,
    code: Version | None = None,
    conditions: Config | None = None,
) -> Saved:
    """Whatever then makes or steps its environments must do so with `Saved.code` active.

    `conditions` are keys of `env` to change, which the user has typed.
    """
    copies, checkpoint, config, own = _open(path, which, trusted, remedy, code, for_acting)
    run, changed = cast(RunDirectory, copies.run), _apply(conditions or {}, config, copies)
    settings = read_settings(config)
    with own.code.active(), numerics(settings):
        policy, env = make_policy(config, settings.seed, copies)
        if hides_its_masks(checkpoint, env, policy.spaces):
            copies.profile = replace(env.profile, masks="info")
            policy, env = make_policy(config, settings.seed, copies)
        own.settle()
        _load(checkpoint, policy, changed)
    env, n_envs = as_left_by(checkpoint, env, changed), count_envs(config)
    return Saved(policy, env, settings, n_envs, checkpoint, run, copies, config, own.code)


def open_network(
    path: Path, which: int | str | None, *, trusted: bool, remedy: str, code: Version
) -> tuple[Policy, Config, EnvProfile, UserCode] | None:
    """The policy alone, if the run has recorded its spaces. It runs no code of the environment."""
    if not (described := RunDirectory.find(path)[0].record().get("spaces")):
        return None
    copies, checkpoint, config, own = _open(path, which, trusted, remedy, code, for_the_network)
    profile = profile_of(copies.run)
    with own.code.active(), numerics(read_settings(config)):
        policy = make_network(config, rebuild_spaces(described), profile)
        checkpoint.load_networks({"policy": policy})
    return policy, config, profile, own.code


def _open(
    path: Path,
    which: int | str | None,
    trusted: bool,
    remedy: str,
    code: Version | None,
    built: Callable[[Config], Config],
) -> tuple[RunAssets, Checkpoint, Config, RunCode]:
    """`built` gives the parts of a config that will be."""
    run, epoch = RunDirectory.find(path)
    if which is None:
        which = "last" if epoch is None else epoch
    elif epoch is not None:
        raise InputError(f"{path} is already one checkpoint, so do not choose another.")
    copies = RunAssets(run, trusted, remedy)
    copies.admit(run, built(run.config()))
    checkpoint = Checkpoints(run, networks_only=True).find(check("checkpoint", which, Which))
    config = config_for_acting(run, checkpoint.epoch)
    wanted = check("code", code or "saved", Version)
    own = copies.code_of(run, checkpoint.epoch, built(config), wanted)
    copies.run = RunDirectory(own.code.reach(run.path))
    return copies, replace(checkpoint, path=own.code.reach(checkpoint.path)), config, own


def _apply(conditions: Config, config: Config, copies: RunAssets) -> list[str]:
    """Returns the keys that it has set."""
    flat = keys.flatten(conditions)
    for key in flat:
        if not key.startswith("env.") or Key.LEARNER_SIDE in Marks().of(key):
            raise InputError(
                f"An evaluation can change the task, as env.kwargs.NAME=VALUE does, but not {key}."
            )
    read_variables(conditions)
    apply_overrides(config, flat, ())
    if {"env.id", "env.wrappers"}.intersection(flat):  # what the run has learned is of another
        known = profile_of(copies.run)
        copies.profile = EnvProfile(adapts=known.adapts, normalized=known.normalized)
    return list(flat)


def _load(checkpoint: Checkpoint, policy: Policy, changed: list[str]) -> None:
    try:
        checkpoint.load_networks({"policy": policy})
    except InputError:
        if not changed:
            raise
        raise InputError(
            f"With that {' and '.join(changed)}, the environment has other spaces than the policy."
        ) from None
