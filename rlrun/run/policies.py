"""From a config to a policy and its environments, with any frozen policy that those embed."""

import logging
from dataclasses import replace
from pathlib import Path

import torch
from pydantic import PositiveFloat

from rlrun.config.keys import Config, as_override
from rlrun.config.schema import check, construct_from_part_of, without_keys_of
from rlrun.config.settings import EnvInputs, PolicyInputs
from rlrun.config.trust import outside_code
from rlrun.data.hindsight import GOAL_KEYS
from rlrun.envs.factory import EnvFactory
from rlrun.envs.games.factory import PettingZoo
from rlrun.envs.profile import EnvProfile
from rlrun.envs.spaces import Spaces
from rlrun.envs.tasks.embedded import Embedded, FrozenPolicy
from rlrun.envs.vectorized.factory import specialised
from rlrun.errors import InputError
from rlrun.maths.seeds import Stream, derive_seed
from rlrun.nets.normalizers import Preprocessor, RewardScaler
from rlrun.nets.policy import Policy
from rlrun.nets.q_policy import QHead, QPolicy
from rlrun.nets.team import TeamPolicy
from rlrun.run.assets import RunAssets
from rlrun.run.checkpoints import Checkpoints
from rlrun.run.code import CodeStore
from rlrun.run.directory import RunDirectory
from rlrun.run.environment import profile_of
from rlrun.run.history import config_for_acting
from rlrun.run.upgrade import build_upgraded
from rlrun.sampling.local import EnvCount

log = logging.getLogger(__name__)

_FROZEN = "frozen"  # among a run's copies: a run folder with one checkpoint's networks


def make_policy(config: Config, seed: int, copies: RunAssets) -> tuple[Policy, EnvFactory]:
    """An untrained policy, and the environments that it is for."""
    own = without_keys_of(config["env"], RewardScaler, EnvInputs)
    profile = copies.profile or profile_of(copies.run)
    offered: Config = {"frozen": None, "profile": profile, "carried": None, "specs": {}}
    offered["n_envs"] = count_envs(config)
    offered["kept_keys"] = GOAL_KEYS if config["algo"].get("replay") == "her" else ()
    env = specialised(build_upgraded("env", own, offered))
    if isinstance(env, Embedded):
        env = replace(env, frozen=_frozen(env, copies))
    spaces = env.probe(previous_action=_sees_previous_action(config))
    torch.default_generator.manual_seed(derive_seed(seed, Stream.WEIGHTS))
    if not isinstance(env, PettingZoo):
        return make_network(config, spaces, profile), env
    roles = env.roles(spaces)
    policies = [make_network(config, role.spaces, profile) for role in roles]
    if not policies[0].has_deterministic_action:  # it has no use for roles
        return make_network(config, spaces, profile), env
    return TeamPolicy(spaces, roles, policies), env


def count_envs(config: Config) -> int:
    """How many the run has side by side, without building its sampler."""
    return check("sampler.n_envs", config["sampler"].get("n_envs", 1), EnvCount)


def _sees_previous_action(config: Config) -> bool:
    return check("policy.previous_action", config["policy"].get("previous_action", False), bool)


def make_network(config: Config, spaces: Spaces, profile: EnvProfile) -> Policy:
    normalize = check("env.normalize_obs", config["env"].get("normalize_obs"), bool)
    own = without_keys_of(config["policy"], PolicyInputs)
    inputs = Preprocessor(spaces.observation, normalize or profile.normalized)
    if "dueling" not in config["algo"]:
        return build_upgraded("policy", own, {"spaces": spaces, "inputs": inputs})
    head = construct_from_part_of(QHead, "algo", config["algo"])
    offered = {"spaces": head.spaces_of_network(spaces), "inputs": inputs}
    own |= {"head": "auto"} if own.get("head") == "categorical" else {}
    return QPolicy(spaces, build_upgraded("policy", own, offered), head)


def _frozen(env: Embedded, copies: RunAssets) -> FrozenPolicy:
    """Only its network is built, so the environment that it learned in need not be there."""
    if env.policy is None:
        raise InputError(
            "env=embedded needs env.policy=DIR: a run whose policy has a latent input, as one "
            "from experiment=trpo_four_points has."
        )
    copy = copies.find(_FROZEN)
    run, epoch = RunDirectory.find(copy or Path(env.policy))
    config, profile = config_for_acting(run, epoch), profile_of(run)
    env.profile.adapts = profile.adapts  # so that it sees what it learned from
    units = {key: config["env"].get(key) for key in ("normalize_obs", "action_scale")}
    used = {"policy": config["policy"], "env": units}
    copies.admit(run, used)
    copies.need_trust |= bool(outside_code(used))
    for key, plain in (("frame_stack", 1), ("trial_episodes", None)):
        if config["env"].get(key, plain) != plain:
            raise InputError(
                f"env.policy: a latent must come once, at the end of the input, so the policy in "
                f"{run.path} cannot have one. Train it with {as_override(f'env.{key}', plain)}."
            )
    checkpoint = Checkpoints(run, networks_only=True).find("last" if epoch is None else epoch)
    weights = checkpoint.read("networks")["policy"]
    scale = check("env.action_scale", units["action_scale"], PositiveFloat | None)
    spaces = env.frozen_spaces(
        len(weights["inputs.vector_moments.mean"]),
        scale,
        previous_action=_sees_previous_action(config),
    )
    with copies.borrowing_code(run, checkpoint.epoch, used):
        policy = make_network(config, spaces, profile)
    if not policy.has_deterministic_action:
        raise InputError(f"env.policy: the policy in {run.path} is random. Name a trained one.")
    try:
        policy.load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"env.policy: the policy in {run.path} ({config['env'].get('id')}) has other shapes "
            f"than one for {env.id}, whose actions are {spaces.action.space}. Give the env.id "
            "that it acts in."
        ) from None
    frozen = FrozenPolicy(policy.actor(), spaces)
    if copy is None:
        files = checkpoint.network_files() + CodeStore(run.path).files() * bool(outside_code(used))
        for path in (run.path / "config.yaml", run.path / "run.json", *files):
            copies.gathered[_FROZEN / path.relative_to(run.path)] = path.read_bytes()
        log.info("Actions are the last %d inputs of %s.", frozen.latent_size, checkpoint.path)
    return frozen
