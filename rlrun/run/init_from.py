"""`init_from=`: a new run that starts from another's networks and statistics."""

import logging
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor, nn

from rlrun.algos.algorithm import Algorithm
from rlrun.algos.off_policy import OffPolicy
from rlrun.config import keys
from rlrun.config.keys import Config
from rlrun.envs.profile import EnvProfile
from rlrun.errors import InputError
from rlrun.run.checkpoints import Checkpoints
from rlrun.run.directory import RunDirectory
from rlrun.run.environment import profile_of
from rlrun.run.history import made_by

log = logging.getLogger(__name__)

# With another value for any of these, the same weights would be another policy.
_MEANING = [
    *("policy._target_", "policy.cnn", "policy.hidden_sizes", "policy.activation", "policy.memory"),
    *("policy.memory_size", "policy.previous_action", "policy.std_source", "policy.squash"),
    *("policy.std_parameterization", "env.normalize_obs", "env.action_scale", "env.frame_stack"),
]
_KINDS = {
    "baseline": ("baseline._target_", "baseline.activation"),
    "critics": ("algo.critic_activation",),
    "discriminator": ("algo.discriminator_activation",),
}
_SPREAD = ("policy.init_std", "policy.learn_std")
# Changing any of its keys asks for new values of a parameter. A network's spread has no such one.
_RESTARTED = {
    "head.raw_std": ("standard deviation", _SPREAD),
    "raw_std": ("standard deviation", _SPREAD),
    "hardware": ("hardware", ("policy.hardware_init",)),
    "hardware_log_std": ("hardware's spread", ("policy.hardware_std",)),
}


def initialise(algorithm: Algorithm, config: Config, profile: EnvProfile) -> None:
    """Reads only data from the other run, so it needs no trust."""
    run, epoch = RunDirectory.find(Path(str(config["init_from"])))
    there, here = keys.flatten(made_by(run, epoch)), keys.flatten(config)
    changed = {key for key in there if key in here and there[key] != here[key]}
    if "policy.squash" in changed and isinstance(algorithm, OffPolicy):
        raise InputError(
            "init_from: SAC and TD3 need a policy that was trained with policy.squash=true, and "
            f"the one in {run.path} was not."
        )
    meaning = (
        _MEANING if there.get("policy.std_source", "vector") == "vector" else [*_MEANING, *_SPREAD]
    )
    if differing := [key for key in meaning if key in changed]:
        fix = " ".join(keys.as_override(key, there[key]) for key in differing)
        raise InputError(f"init_from: the policy in {run.path} is built differently. Add: {fix}")

    checkpoint = Checkpoints(run, networks_only=True).find("last" if epoch is None else epoch)
    saved, networks = checkpoint.read("networks"), algorithm.networks()
    if not _fits(networks["policy"], saved["policy"]):
        raise InputError(
            f"init_from: the policy in {run.path} ({there.get('env.id')}) has other shapes than "
            f"one for {here.get('env.id')}. The observation and action spaces must match."
        )
    for name, (what, causes) in _RESTARTED.items():
        if changed.intersection(causes) and name in saved["policy"]:
            saved["policy"][name] = networks["policy"].state_dict()[name].clone()
            log.info("The %s starts again at %s.", what, here[causes[0]] or "random")
    same_env = changed.isdisjoint(("env.id", "env.wrappers"))
    if profile.normalized and same_env and not profile_of(run).adapts:
        # Its statistics are of what NormalizeObservation gave, and this run sees raw values.
        own = networks["policy"].state_dict()
        saved["policy"] |= {name: own[name].clone() for name in own if name.startswith("inputs.")}
    fresh = []
    for name, network in networks.items():
        trained = name.removeprefix("target_")  # a target network starts as a copy
        same_kind = not changed.intersection(_KINDS.get(trained, ()))
        if trained in saved and same_kind and _fits(network, saved[trained]):
            network.load_state_dict(saved[trained])
        else:
            fresh.append(name)
    others = f" Starting afresh, for lack of a match there: {', '.join(fresh)}." * bool(fresh)
    log.info("Starting from the networks of %s.%s", checkpoint.path, others)


def _fits(network: nn.Module, state: Mapping[str, Tensor]) -> bool:
    def shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
        needed = (name for name in tensors if not name.endswith("epsilon"))  # only tiny units have
        return {name: tuple(tensors[name].shape) for name in needed}

    return shapes(network.state_dict()) == shapes(state)
