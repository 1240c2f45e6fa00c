"""Composing a config: Hydra's way, with rlrun's rules on top and its errors in plain words.

Sweepers and launchers compose each job through the same `Loader`.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from rlrun.config import keys, plugins
from rlrun.config.hydra_internals import HookedLoader
from rlrun.config.keys import ALL_GROUPS, GROUPS, OPTIONAL_GROUPS, Choices, Config
from rlrun.config.overrides import parse, turns_off
from rlrun.config.precedence import Precedence
from rlrun.config.sources import BUILT_IN
from rlrun.errors import InputError, suggest
from rlrun.secrets import holds_a_secret, remember

_BEGIN_WITH_DEFAULTS = (
    "A file given to --config-name should begin with `defaults: [config, _self_]`."
)


class Composed(NamedTuple):
    config: Config
    choices: Choices
    folders: list[str]  # of the user's files
    own_keys: Callable[[], set[str]]  # those that the command and the user's files set


class Loader(HookedLoader):
    def __init__(self, config_dir: str | None = None) -> None:
        folder = None if config_dir is None else Path(config_dir).resolve()
        if folder and not folder.is_dir():
            raise InputError(f"--config-dir: there is no folder {config_dir}.")
        super().__init__(str(folder) if folder else None)

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode = RunMode.RUN,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        if config_name:
            self._check_primary(config_name)
        parsed = parse(overrides)
        for override in parsed:
            self._check_choice(override)
        with config_errors():
            if validate_sweep_overrides:
                self.validate_sweep_overrides_legal(parsed, run_mode, from_shell)
            firsts = [*map(_first_choice, parsed)]
            config = self._compose(config_name, firsts, run_mode)
            if unused := self.precedence.unused_networks(config.hydra.runtime.choices):
                config = self._compose(config_name, firsts + parse(unused), run_mode)
        config.hydra.overrides.task = [_for_hydra(o) for o in parsed if not o.is_hydra_override()]
        return config

    def compose(self, name: str, overrides: list[str], *, sweep: bool) -> DictConfig:
        """Where a key is swept, this is the config of the sweep and not of one job."""
        mode = RunMode.MULTIRUN if sweep else RunMode.RUN
        return self.load_configuration(name, overrides, mode, validate_sweep_overrides=False)

    def compose_job(self, overrides: list[str], name: str = "config") -> Composed:
        return self.resolve(self.load_configuration(name, overrides))

    def resolve(self, config: DictConfig) -> Composed:
        """One job's config as plain data, and where that came from."""
        if "hydra" in config:  # a launcher has already taken that section out, and made it current
            HydraConfig.instance().set_config(config)
        plain, hydra = resolved(config), HydraConfig.get()
        if missing := [group for group in GROUPS if not isinstance(plain.get(group), dict)]:
            raise InputError(f"The config has no {missing[0]} group. {_BEGIN_WITH_DEFAULTS}")
        if plain.get("resume") is not None:
            raise InputError("Give resume= on the command line, not in a YAML file.")
        chosen = {group: str(hydra.runtime.choices.get(group)) for group in ALL_GROUPS}
        choices = {group: name for group, name in chosen.items() if self.exists(f"{group}/{name}")}
        folders = [
            source.path for source in hydra.runtime.config_sources if source.schema == "file"
        ]

        def own_keys() -> set[str]:  # a launcher may have composed other jobs since this one
            self.load_configuration(hydra.job.config_name, list(hydra.overrides.task))
            return self.precedence.own

        return Composed(plain, choices, folders, own_keys)

    def values_for_resume(self, words: list[str]) -> tuple[Config, list[str]]:
        """The value of each override, and the keys that came with a `+`.

        A saved config never passes through OmegaConf, so only these are interpolated.
        """
        overrides = parse(words)
        for override in overrides:
            if override.is_sweep_override() or (override.is_delete() and not turns_off(override)):
                raise InputError(f"With resume=, {override.input_line} must be a single key=value.")
            self._check_choice(override)
        remember(given := {override.key_or_group: override.value() for override in overrides})
        references = {key: value for key, value in given.items() if "${oc.env:" in str(value)}
        added = [o.key_or_group for o in overrides if o.is_add() or o.is_force_add()]
        return given | resolved(DictConfig(references)), added

    def defaults_of(self, group: str, choice: str) -> Config:
        """What one file of a group sets there."""
        return resolved(self.load_configuration(f"{group}/{choice}", []))[group]

    def _compose(self, name: str | None, overrides: list[Override], mode: RunMode) -> DictConfig:
        self.precedence = Precedence(own={o.key_or_group for o in overrides})
        try:
            words = [*map(_for_hydra, overrides)]
            config = super().load_configuration(name, words, mode, validate_sweep_overrides=False)
        except HydraException as error:
            if "'${algo}/${env}'" in str(error):  # a sweep with no env, unless its sweeper has one
                return self._compose(name, overrides + parse(["~tuned"]), mode)
            raise self._explain(error, overrides) from error.__cause__
        typed = {o.key_or_group: o.value() for o in overrides if not o.is_sweep_override()}
        self.precedence.settle(config, typed, one_job=mode == RunMode.RUN)
        return config

    def rewrite(self, name: str, package: str, file: ConfigResult) -> ConfigResult:
        if name.startswith("hydra/"):
            for key, value in plugins.DEFAULTS.get(name, {}).items():
                OmegaConf.update(file.config, f"{package}.{key}", value)
            return file
        if (built_in := file.path == BUILT_IN) and name != "config":
            self._refuse_namesake(name)
        self.precedence.note_choices(name, file.defaults_list or (), built_in=built_in)
        content: Any = OmegaConf.to_container(file.config)
        section = content
        for part in filter(None, package.split(".")):
            section = section[part]
        section.pop("defaults", None)  # Hydra has already acted on it
        for key in content.keys() & keys.HEADINGS:
            if content[key] is None:  # all its keys are commented out
                del content[key]
        for_hydra = {"hydra": content.pop("hydra")} if "hydra" in content else {}  # has dotted keys
        content = self.precedence.admit(name, content, built_in=built_in)
        return replace(file, config=OmegaConf.create(content | for_hydra))

    def _check_primary(self, name: str) -> None:
        self._refuse_namesake(name)
        if not self.exists(name):
            folders = ", ".join(map(str, self._user_folders())) or "not given"
            raise InputError(f"There is no {name}.yaml in --config-dir, which is {folders}.")

    def _refuse_namesake(self, name: str) -> None:
        """Hydra would pass over the user's file in silence."""
        for folder in self._user_folders():
            built_in = resources.files("rlrun.configs") / f"{name}.yaml"
            if (path := folder / f"{name}.yaml").exists() and built_in.is_file():
                raise InputError(f"{path} has the name of a built-in file. Rename it to use it.")

    def _user_folders(self) -> list[Path]:
        return [Path(source.path) for source in self.get_sources() if source.scheme() == "file"]

    def _choices(self, group: str) -> list[str]:
        return [name for name in self.get_group_options(group) if not name.startswith("_")]

    def _check_choice(self, override: Override) -> None:
        group = override.key_or_group
        if group not in ALL_GROUPS or turns_off(override):
            return
        sweep = override.is_discrete_sweep()
        override.config_loader = self  # for `glob(*)`
        for value in override.sweep_iterator() if sweep else [override.value()]:
            if value is None and group in OPTIONAL_GROUPS:
                continue
            if not self.exists(f"{group}/{(choice := keys.as_text(value))}"):
                raise InputError(f"There is no {group}={choice}. {self._advice(group, choice)}")

    def _advice(self, group: str, choice: str) -> str:
        if group == "env" and is_env_id(choice):
            for name in self._choices("env"):
                if name.replace("_", "") == re.sub(r"-v\d+$", "", choice).lower():
                    return f"Use env={name}"
            return f"Use env={'atari' if choice.startswith('ALE/') else 'gym'} env.id={choice}"
        if group == "tuned":
            return "An overlay is named ALGO/ENV, and ~tuned takes none."
        return suggest(choice, self._choices(group), f"{group}=")

    def _unknown_key(self, key: str) -> InputError:
        error = keys.unknown_key(key, [*self.precedence.seen, *ALL_GROUPS])
        group, _, name = key.partition(".")
        for choice in self._choices(group) if group in ("baseline", "sampler") else ():
            if name in self.defaults_of(group, choice):
                return InputError(f"{error} {group}={choice} has that key.")
        return error

    def _explain(self, error: HydraException, overrides: list[Override]) -> Exception:
        if extra := plugins.missing_extra(getattr(error, "missing_cfg_file", "")):
            return extra
        if unknown := re.match(r"Could not override '([^']*)'\.\nTo append", str(error)):
            return self._unknown_key(unknown[1])
        if absent := re.match(r"Could not override '(\w+)'\. No match in the defaults", str(error)):
            return InputError(f"The config has no {absent[1]} group. {_BEGIN_WITH_DEFAULTS}")
        if missing := re.match(r"You must specify '(\w+)'", str(error)):
            if any(override.key_or_group == "env.id" for override in overrides):
                return InputError("env.id needs its kind of environment too: add env=gym.")
            names = ", ".join(self._choices(missing[1]))
            return InputError(f"Choose {missing[1]}=NAME, from: {names}.")
        return error


def is_env_id(name: str) -> bool:
    """As `Hopper-v5` and `my_env.py:Reach` are, and no choice of `env=` is."""
    return bool(re.search(r"-v\d+$|[:/]", name))


def is_sweep(config: DictConfig) -> bool:
    """Whether a file says so, in place of `-m`."""
    return bool(config.hydra.mode == RunMode.MULTIRUN)


def _first_choice(override: Override) -> Override:
    """Hydra composes a sweep without its swept groups, and so would refuse their keys."""
    if override.key_or_group in ALL_GROUPS and override.is_discrete_sweep():
        for choice in override.sweep_string_iterator():
            return parse([f"{override.key_or_group}={choice}"])[0]
    return override


def _for_hydra(override: Override) -> str:
    """Hydra is stricter than it need be about `null` and `+`."""
    key, word = override.key_or_group, str(override.input_line)
    if turns_off(override):
        return f"{key}=[]"
    if key in ALL_GROUPS:
        return word.lstrip("+")
    return f"++{word}" if keys.is_open(key) and word[0] not in "+~" else word


@contextmanager
def config_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} needs a value: add {error.full_key}=...") from None
    except (HydraException, OmegaConfBaseException) as error:
        message = re.split(
            r"Config search path:|\n +full_key:", f"{error}\n{error.__cause__ or ''}"
        )
        raise InputError(message[0].strip()) from None


def resolved(config: DictConfig) -> Config:
    """A composed config as plain data, without Hydra's own section.

    A secret from the environment stays a reference, until a constructor needs its value.
    """
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    with config_errors(), secrets_as_references(own):
        plain: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    remember(plain)
    return plain


@contextmanager
def secrets_as_references(config: DictConfig) -> Iterator[None]:
    """Meanwhile, each variable that gives `config` a secret holds the reference to itself."""
    names = set(re.findall(r"oc\.env:\s*['\"]?(\w+)", str(OmegaConf.to_container(config))))
    hidden = {}
    if names:
        values = {key: _resolved_value(config, key) for key in config if key != "hydra"}
        hidden = {name: os.environ[name] for name in names if holds_a_secret(name, values)}
    os.environ.update({name: f"${{oc.env:{name}}}" for name in hidden})
    try:
        yield
    finally:
        os.environ.update(hidden)


def _resolved_value(config: DictConfig, key: Any) -> Any:
    """None if it cannot be resolved, which is reported once the secrets are hidden."""
    with suppress(OmegaConfBaseException):
        value = config[key]
        return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
    return None
