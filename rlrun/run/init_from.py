"""`init_from=`: a new run that starts from another's networks and statistics."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import fields

from torch import Tensor, nn

from rlrun.algos.algorithm import Algorithm
from rlrun.config import keys
from rlrun.config.keys import GROUPS, Config
from rlrun.config.meanings import part_marks
from rlrun.config.schema import locate
from rlrun.envs.profile import EnvProfile
from rlrun.errors import InputError
from rlrun.files import typed_path
from rlrun.marks import Initializes, Key
from rlrun.nets.q_policy import QHead
from rlrun.run.checkpoints import Checkpoints
from rlrun.run.directory import RunDirectory
from rlrun.run.environment import profile_of
from rlrun.run.history import made_by

log = logging.getLogger(__name__)


class InitFrom:
    """Reads only data from the other run, so it needs no trust."""

    def __init__(self, config: Config, own_keys: Collection[str]) -> None:
        self._run, epoch = RunDirectory.find(typed_path(config["init_from"], "init_from"))
        self._there, self._here = keys.flatten(made_by(self._run, epoch)), keys.flatten(config)
        shared = [key for key in self._there if key in self._here]
        self._changed = [key for key in shared if self._there[key] != self._here[key]]
        self._marks = {f"{group}._target_": {Key.ARCHITECTURE} for group in ("policy", "baseline")}
        for group in GROUPS:
            self._marks |= part_marks(config, group)

        algorithm = locate(config["algo"].get("_target_"), "algo._target_")
        if "policy.squash" in self._changed and getattr(algorithm, "needs_squashed_policy", False):
            raise InputError(
                f"init_from: {algorithm.__name__} needs a policy that was trained with "
                f"policy.squash=true, and the one in {self._run.path} was not."
            )
        saved = Checkpoints(self._run, networks_only=True)
        self._checkpoint = saved.find("last" if epoch is None else epoch)
        self._networks = self._checkpoint.read("networks")

        differing = self._rebuilt("policy.", "env.", *(f"algo.{f.name}" for f in fields(QHead)))
        self._restarts: dict[str, str] = {}  # why each of the policy's parameters starts again
        for key, mark in self._initializers():
            names = [n for n in self._networks["policy"] if n.split(".")[-1] == mark.parameter]
            if not names:  # so the value is a constant of the network
                differing.append(key)
            elif key in own_keys and self._networks["policy"][names[0]].numel():
                given = keys.as_override(key, self._here[key])
                self._restarts[names[0]] = f"The {mark.description} starts again, with {given}."
        if fix := " ".join(keys.as_override(key, self._there[key]) for key in differing):
            raise InputError(
                f"init_from: the policy in {self._run.path} is built differently. Add: {fix}"
            )

    def load(self, algorithm: Algorithm, profile: EnvProfile) -> None:
        saved, networks = self._networks, algorithm.networks()
        if not _fits(networks["policy"], saved["policy"]):
            raise InputError(
                f"init_from: the policy in {self._run.path} ({self._there.get('env.id')}) has "
                f"other shapes than one for {self._here.get('env.id')}. The observation and "
                "action spaces must match, and so must the sizes of its layers."
            )
        own, restarted = networks["policy"].state_dict(), list(self._restarts)
        for message in self._restarts.values():
            log.info("%s", message)
        same_env = {"env.id", "env.wrappers"}.isdisjoint(self._changed)
        if profile.normalized and same_env and not profile_of(self._run).adapts:
            # Its statistics are of what NormalizeObservation gave, and this run sees raw values.
            restarted += [name for name in own if name.startswith("inputs.")]
        saved["policy"] |= {name: own[name].clone() for name in restarted}
        fresh = []
        for name, network in networks.items():
            # A target network, or one that learns in the policy's place, starts as a copy.
            trained = name.removeprefix("target_").removeprefix("learning_")
            # As `baseline.activation` is for the baseline, `algo.critic_activation` is for critics.
            rebuilt = self._rebuilt(f"{trained}.", f"algo.{trained.removesuffix('s')}_")
            if trained in saved and not rebuilt and _fits(network, saved[trained]):
                network.load_state_dict(saved[trained])
            else:
                fresh.append(name)
        others = f" Starting afresh, for lack of a match there: {', '.join(fresh)}." * bool(fresh)
        log.info("Starting from the networks of %s.%s", self._checkpoint.path, others)

    def _rebuilt(self, *prefixes: str) -> list[str]:
        """The changed keys with which the same weights would be another network."""
        changed = (key for key in self._changed if key.startswith(prefixes))
        return [key for key in changed if Key.ARCHITECTURE in self._marks.get(key, ())]

    def _initializers(self) -> list[tuple[str, Initializes]]:
        marks = ((key, mark) for key in self._changed for mark in self._marks.get(key, ()))
        return [(key, mark) for key, mark in marks if isinstance(mark, Initializes)]


def _fits(network: nn.Module, state: Mapping[str, Tensor]) -> bool:
    def shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
        needed = (name for name in tensors if not name.endswith("epsilon"))  # only tiny units have
        return {name: tuple(tensors[name].shape) for name in needed}

    return shapes(network.state_dict()) == shapes(state)
