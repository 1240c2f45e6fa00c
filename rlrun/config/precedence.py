"""Whose value a key gets, as the files of one config are merged.

Later files win, and the command line wins over all. But a built-in file gives a part nothing that
the part has no use for, and does not undo what the user chose.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from hydra.core.default_element import GroupDefault, InputDefault
from omegaconf import DictConfig, OmegaConf

from rlrun.config import keys
from rlrun.config.keys import GROUPS, Choices, Config
from rlrun.config.scaling import scaled_defaults

_NO_NETWORK = {"policy": "random", "baseline": "zero"}
# An algorithm's file comes after the user's file for a network, and must not undo these of it.
_YIELDING = ("policy.init_std", "baseline.")


@dataclass
class Precedence:
    own: set[str]  # the user's keys: typed, or in their files
    seen: Config = field(default_factory=dict)  # every key of the files merged so far
    skipped: list[str] = field(default_factory=list)  # the tests find misspelt built-in keys here
    _defaults: Config = field(default_factory=dict)  # the built-in ones among `seen`
    _made_by: dict[str, str] = field(default_factory=dict)  # the file that gave each default
    _algos_choices: dict[str, str | None] = field(default_factory=dict)

    def admit(self, name: str, content: Config, *, built_in: bool) -> Config:
        """What to merge of the next file."""
        given = keys.flatten(content)
        if built_in:
            given = {key: value for key, value in given.items() if self._applies(key, name)}
            content = keys.nest(given)
        else:
            self.own |= given.keys()
        for key in (outdated := keys.outdated_by(given, self.seen, f"{name}.yaml")):
            keys.assign(content, key, None)
        if built_in:
            self._defaults |= given | dict.fromkeys(outdated)
            self._made_by |= dict.fromkeys(given, name)
        self.seen |= given
        return content

    def note_choices(self, name: str, defaults: Iterable[InputDefault], *, built_in: bool) -> None:
        for entry in defaults:
            if isinstance(entry, GroupDefault) and entry.override:
                group = str(entry.group).lstrip("/")
                if name.startswith("algo/"):
                    self._algos_choices[group] = entry.get_name()
                elif not built_in and not name.startswith("env/"):
                    self.own.add(group)

    def unused_networks(self, chosen: Choices) -> list[str]:
        """Overrides, so that the networks that `env=atari` chooses do not break `algo=nop`."""
        return [
            f"{group}={none}"
            for group, none in _NO_NETWORK.items()
            if self._algos_choices.get(group) == none != chosen[group] and group not in self.own
        ]

    def settle(self, config: DictConfig, typed: Config, *, one_job: bool) -> None:
        """Once all is merged, let the defaults follow the user's values."""

        def value_of(key: str) -> object:
            return OmegaConf.select(config, key, throw_on_resolution_failure=False)

        for key in keys.outdated_by(typed, self.seen, "The command line"):
            OmegaConf.update(config, key, None)
        if self._is_algorithms("algo.entropy_coeff") and value_of("algo.entropy_method") == "none":
            config.algo.entropy_coeff = 0.0
        if "sampler.n_envs" in self.own and one_job:
            n_envs, budget = value_of("sampler.n_envs"), value_of("total_steps")
            for key, value in scaled_defaults(self._defaults, n_envs, budget, self.own).items():
                OmegaConf.update(config, key, value)

    def _applies(self, key: str, source: str) -> bool:
        """A tuned `baseline.lr` must not break `baseline=zero`, which has no such key."""
        group, _, name = key.partition(".")
        general = source.startswith("algo/") or source.endswith("/plain")
        if general and key.startswith(_YIELDING) and key in self.seen and self._is_chosen(key):
            return False
        foreign = group in GROUPS and source != "config" and not source.startswith(f"{group}/")
        known = any(keys.is_under(other, f"{group}.{name.split('.')[0]}") for other in self.seen)
        if foreign and not known:
            self.skipped.append(f"{source}: {key}")
        return known or not foreign

    def _is_chosen(self, key: str) -> bool:
        """By the user, or by a policy that is no variant of the MLP."""
        source = self._made_by.get(key, "")
        return key in self.own or (source.startswith("policy/") and source != "policy/mlp")

    def _is_algorithms(self, key: str) -> bool:
        """Whether it has the default of a built-in algorithm."""
        return key not in self.own and self._made_by.get(key, "").startswith("algo/")
