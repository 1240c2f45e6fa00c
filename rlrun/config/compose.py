"""Hydra's composition, with rlrun's rules on top and its errors in rlrun's words.

Hydra has no public hook between the files that it merges, so this extends its loader. Sweepers and
launchers compose each job through the same loader, and so follow the same rules.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.default_element import ResultDefault
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from rlrun.cli.implied import RIDGE, implied_settings
from rlrun.config import keys, plugins
from rlrun.config.hydra_internals import Sources
from rlrun.config.keys import GROUPS, OPTIONAL_GROUPS, Config
from rlrun.config.overrides import parse, turns_off
from rlrun.errors import InputError, suggest
from rlrun.files import typed_path
from rlrun.secrets import holds_a_secret, remember

BUILT_IN = "pkg://rlrun.configs"
BEGIN_WITH_DEFAULTS = (
    "A file given to --config-name should begin with `defaults: [config, _self_]`."
)


def make_hydra(config_dir: str | None) -> Hydra:
    version.setbase("1.3")
    search_path = create_config_search_path(BUILT_IN)
    if config_dir is not None:
        if not (folder := typed_path(config_dir, "--config-dir").resolve()).is_dir():
            raise InputError(f"--config-dir: there is no folder {config_dir}.")
        search_path.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return Hydra("rlrun", Loader(search_path))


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


class Loader(ConfigLoaderImpl):
    def __init__(self, search_path: ConfigSearchPath) -> None:
        super().__init__(search_path)
        self.repository = Sources(search_path)

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        if config_name:
            self._check_primary(config_name)
        parsed = parse(overrides)
        for override in parsed:
            self.check_choice(override)
        with config_errors():
            if validate_sweep_overrides:
                self.validate_sweep_overrides_legal(parsed, run_mode, from_shell)
            firsts = [*map(self._first_choice, parsed)]
            config = self._compose(config_name, firsts, run_mode)
            setters = self._setters | {o.key_or_group: "the command line" for o in parsed}
            if implied := implied_settings(config.hydra.runtime.choices, self._files, setters):
                words = [f"{key}={value}" for key, value in implied.items()]
                config = self._compose(config_name, firsts + parse(words), run_mode)
        config.hydra.overrides.task = [_for_hydra(o) for o in parsed if not o.is_hydra_override()]
        return config

    def users_keys(self) -> set[str]:
        """Those that the current job's command and the user's files set."""
        hydra = HydraConfig.get()  # a launcher may have composed other jobs since this one
        self.load_configuration(hydra.job.config_name, list(hydra.overrides.task), RunMode.RUN)
        return self._own

    def _first_choice(self, override: Override) -> Override:
        """Hydra composes a sweep without its swept groups, and so would refuse their keys."""
        if override.key_or_group in (*GROUPS, *OPTIONAL_GROUPS) and override.is_discrete_sweep():
            for choice in override.sweep_string_iterator():
                return parse([f"{override.key_or_group}={choice}"])[0]
        return override

    def _compose(self, name: str | None, overrides: list[Override], mode: RunMode) -> DictConfig:
        self._seen: Config = {}  # every key of the files merged so far
        self._files: dict[str, ConfigResult] = {}
        self._own = {o.key_or_group for o in overrides}  # the user's: typed, or in their files
        self._setters: dict[str, str] = {}  # the last file to name each key, even in vain
        self.dropped: list[str] = []  # by `_applies`; the tests find misspelt built-in keys here
        try:
            words = [*map(_for_hydra, overrides)]
            config = super().load_configuration(name, words, mode, validate_sweep_overrides=False)
        except HydraException as error:
            if "'${algo}/${env}'" in str(error):  # a sweep with no env, unless its sweeper has one
                return self._compose(name, overrides + parse(["~tuned"]), mode)
            raise self._explain(error, overrides) from error.__cause__
        given = {o.key_or_group: o.value() for o in overrides if not o.is_sweep_override()}
        for key in keys.outdated_by(given, self._seen, "The command line"):
            OmegaConf.update(config, key, None)
        return config

    def _load_single_config(self, default: ResultDefault, repo: Any) -> ConfigResult:
        result, name = super()._load_single_config(default, repo), str(default.config_path)
        if name.startswith("hydra/"):
            for key, value in plugins.DEFAULTS.get(name, {}).items():
                OmegaConf.update(result.config, f"{default.package}.{key}", value)
            return result
        content: Any = OmegaConf.to_container(result.config)
        section = content
        for part in filter(None, (default.package or "").split(".")):
            section = section[part]
        section.pop("defaults", None)  # Hydra has already acted on it
        for key in [
            key for key in (*GROUPS, "checkpoint", "eval", "log", "stop") if key in content
        ]:
            if content[key] is None:  # a heading whose keys are all commented out
                del content[key]
        for_hydra = {"hydra": content.pop("hydra")} if "hydra" in content else {}  # has dotted keys
        given = keys.flatten(content)
        self._files[name] = result
        self._setters |= dict.fromkeys(given, name)
        if result.path == BUILT_IN:
            if not default.primary and name != "config":
                self._refuse_namesake(name)
            given = {key: value for key, value in given.items() if self._applies(key, name)}
            content = {}
            for key, value in given.items():
                keys.assign(content, key, value)
        else:
            self._own |= given.keys()
        for key in keys.outdated_by(given, self._seen, f"{name}.yaml"):
            keys.assign(content, key, None)
        self._seen |= given
        return replace(result, config=OmegaConf.create(content | for_hydra))

    def _applies(self, key: str, source: str) -> bool:
        """A tuned `baseline.lr` must not break `baseline=zero`, which has no such key."""
        group, _, name = key.partition(".")
        foreign = group in GROUPS and source != "config" and not source.startswith(f"{group}/")
        known = any(
            f"{other}.".startswith(f"{group}.{name.split('.')[0]}.") for other in self._seen
        )
        if foreign and not known:
            self.dropped.append(f"{source}: {key}")
        return known or not foreign

    def _check_primary(self, name: str) -> None:
        self._refuse_namesake(name)
        if not self.repository.config_exists(name):
            folders = ", ".join(map(str, self._user_folders())) or "not given"
            raise InputError(f"There is no {name}.yaml in --config-dir, which is {folders}.")

    def _refuse_namesake(self, name: str) -> None:
        """Hydra would pass over the user's file in silence."""
        for folder in self._user_folders():
            path = folder / f"{name}.yaml"
            if (
                path.exists()
                and resources.files("rlrun.configs").joinpath(f"{name}.yaml").is_file()
            ):
                raise InputError(f"{path} has the name of a built-in file. Rename it to use it.")

    def _user_folders(self) -> list[Path]:
        return [Path(source.path) for source in self.get_sources() if source.scheme() == "file"]

    def choices(self, group: str) -> list[str]:
        return [name for name in self.get_group_options(group) if not name.startswith("_")]

    def defaults_of(self, group: str, choice: str) -> Config:
        """What one file of a group sets there."""
        return resolved(self.load_configuration(f"{group}/{choice}", [], RunMode.RUN))[group]

    def check_choice(self, override: Override) -> None:
        group = override.key_or_group
        if group not in (*GROUPS, *OPTIONAL_GROUPS) or turns_off(override):
            return
        sweep = override.is_discrete_sweep()
        override.config_loader = self  # for `glob(*)`
        for value in override.sweep_iterator() if sweep else [override.value()]:
            if value is None and group in OPTIONAL_GROUPS:
                continue
            if not self.repository.config_exists(f"{group}/{(choice := keys.as_text(value))}"):
                raise InputError(f"There is no {group}={choice}. {self._advice(group, choice)}")

    def _advice(self, group: str, choice: str) -> str:
        if group == "env" and re.search(r"-v\d+$|[:/]", choice):
            for name in self.choices("env"):
                if name.replace("_", "") == re.sub(r"-v\d+$", "", choice).lower():
                    return f"Use env={name}"
            return f"Use env={'atari' if choice.startswith('ALE/') else 'gym'} env.id={choice}"
        if group == "tuned":
            return "An overlay is named ALGO/ENV, and ~tuned takes none."
        return suggest(choice, self.choices(group), f"{group}=")

    def _explain(self, error: HydraException, overrides: list[Override]) -> Exception:
        if extra := plugins.missing_extra(getattr(error, "missing_cfg_file", "")):
            return extra
        if unknown := re.match(r"Could not override '([^']*)'\.\nTo append", str(error)):
            return keys.unknown_key(unknown[1], [*self._seen, *GROUPS, *OPTIONAL_GROUPS])
        if absent := re.match(r"Could not override '(\w+)'\. No match in the defaults", str(error)):
            return InputError(f"The config has no {absent[1]} group. {BEGIN_WITH_DEFAULTS}")
        if missing := re.match(r"You must specify '(\w+)'", str(error)):
            if any(override.key_or_group == "env.id" for override in overrides):
                return InputError("env.id needs its kind of environment too: add env=gym.")
            names = ", ".join(self.choices(missing[1]))
            return InputError(f"Choose {missing[1]}=NAME, from: {names}.")
        return error


def _for_hydra(override: Override) -> str:
    """Hydra is stricter than it need be about `null` and `+`."""
    key, word = override.key_or_group, str(override.input_line)
    if turns_off(override):
        return f"{key}=[]"
    if key in (*GROUPS, *OPTIONAL_GROUPS):
        return word.lstrip("+")
    may_be_new = keys.is_open(key) or key == RIDGE
    return f"++{word}" if may_be_new and word[0] not in "+~" else word
