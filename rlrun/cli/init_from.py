"""`init_from=`: a new run that starts from another's networks and statistics."""

import logging
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor, nn

from rlrun.algos.algorithm import Algorithm
from rlrun.cli import keys
from rlrun.cli.keys import Config
from rlrun.errors import InputError
from rlrun.run.checkpoints import Checkpoints
from rlrun.run.directory import RunDirectory

log = logging.getLogger(__name__)

# With another value for any of these, the same weights would be another policy.
_MEANING = [
    *("policy._target_", "policy.cnn", "policy.hidden_sizes", "policy.activation", "policy.memory"),
    *("policy.memory_size", "policy.previous_action", "policy.std_source", "policy.squash"),
    *("policy.std_parameterization", "env.normalize_obs", "env.action_scale", "env.frame_stack"),
]


def initialise(algorithm: Algorithm, config: Config) -> None:
    """Reads only data from the other run, so it needs no trust."""
    run, epoch = RunDirectory.find(Path(str(config["init_from"])))
    there, here = keys.flatten(run.config()), keys.flatten(config)
    if differing := [k for k in _MEANING if k in there and k in here and there[k] != here[k]]:
        fix = " ".join(keys.as_override(key, there[key]) for key in differing)
        raise InputError(f"init_from: the policy in {run.path} is built differently. Add: {fix}")

    checkpoint = Checkpoints(run, networks_only=True).find("last" if epoch is None else epoch)
    saved, networks = checkpoint.read("networks"), algorithm.networks()
    if not _fits(networks["policy"], saved["policy"]):
        raise InputError(
            f"init_from: the policy in {run.path} ({there.get('env.id')}) has other shapes than "
            f"one for {here.get('env.id')}. The observation and action spaces must match."
        )
    fresh = []
    for name, network in networks.items():
        same_kind = name != "baseline" or all(
            there.get(key) == here.get(key) for key in ("baseline._target_", "baseline.activation")
        )
        if name in saved and same_kind and _fits(network, saved[name]):
            network.load_state_dict(saved[name])
        else:
            fresh.append(name)
    others = f" Starting afresh, for lack of a match there: {', '.join(fresh)}." * bool(fresh)
    log.info("Starting from the networks of %s.%s", checkpoint.path, others)


def _fits(network: nn.Module, state: Mapping[str, Tensor]) -> bool:
    def shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
        return {name: tuple(tensor.shape) for name, tensor in tensors.items()}

    return shapes(network.state_dict()) == shapes(state)
