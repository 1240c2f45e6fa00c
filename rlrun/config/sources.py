"""Reading YAML files for Hydra: those of `--config-dir`, and those of installed packages."""

import pickle
import re
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import yaml
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import DictConfig, OmegaConf

from rlrun.errors import InputError

BUILT_IN = "pkg://rlrun.configs"


class YamlFiles(ConfigSource):
    """Hydra's own reader misses a `# @package` line after a byte-order mark, `---` or a comment."""

    def __init__(self, source: ConfigSource) -> None:
        self.provider, self.path, self._scheme = source.provider, source.path, source.scheme()

    @staticmethod
    def instead_of(source: ConfigSource) -> ConfigSource:
        has_files = source.scheme() in ("file", "pkg") and source.available()
        return YamlFiles(source) if has_files else source

    def scheme(self) -> str:  # type: ignore[override]
        return self._scheme

    def available(self) -> bool:
        return True

    def _path(self, name: str) -> Traversable:
        return (Path(self.path) if self._scheme == "file" else resources.files(self.path)) / name

    def is_group(self, config_path: str) -> bool:
        return self._path(config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        stem = re.sub(r"\.ya?ml$", "", config_path)
        found = self._path(f"{stem}.yaml").is_file()
        if not found and (misnamed := self._path(f"{stem}.yml")).is_file():
            raise InputError(f"Hydra reads only names that end in .yaml, so rename {misnamed}.")
        return found

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._path(f"{config_path.removesuffix('.yaml')}.yaml")
        try:
            text = path.read_text(encoding="utf-8-sig")
            config = pickle.loads(_parsed(text, str(path)))
        except InputError:
            raise
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8. Save it with that encoding.") from None
        except (yaml.YAMLError, ValueError, OSError, AssertionError) as error:
            raise InputError(f"{path} is not valid YAML: {error}") from None
        packages = re.findall(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
        if config_path.startswith(("experiment/", "tuned/")):
            packages.append("_global_")  # a recipe or overlay can mean nothing else
        header = {"package": next(iter(packages), None)}
        return ConfigResult(self.provider, self.full_path(), config, header)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        files = [file for file in self._path(config_path).iterdir() if file.name != "__pycache__"]
        groups = {file.name for file in files if file.is_dir()}
        configs = {file.name[: -len(".yaml")] for file in files if file.name.endswith(".yaml")}
        found = {ObjectType.GROUP: groups, ObjectType.CONFIG: configs, None: groups | configs}
        return sorted(found[results_filter])


@cache
def _parsed(text: str, path: str) -> bytes:
    """A sweep reads each file many times. Hydra changes what it gets, and a pickle copies fast."""
    if not isinstance(config := OmegaConf.create(text), DictConfig):
        raise InputError(f"{path} must hold keys and values, not a list.")
    content = OmegaConf.to_container(config)
    return pickle.dumps(config if (new := _nested(content, path)) == content else DictConfig(new))


def _nested(section: Any, path: str) -> dict[Any, Any]:
    """With `algo.lr: 1` read as it is on the command line. Some dictionaries take any name."""
    nested: dict[Any, Any] = {}
    for key, value in section.items():
        *parents, name = key.split(".") if isinstance(key, str) else [key]
        takes_any = any(str(part).endswith(("kwargs", "params")) for part in (*parents, name))
        if isinstance(value, dict) and not takes_any:
            value = _nested(value, path)
        for parent in reversed([*parents, name]):
            value = {parent: value}
        _merge(nested, value, path)
    return nested


def _merge(section: dict[Any, Any], more: dict[Any, Any], path: str, prefix: str = "") -> None:
    for key, value in more.items():
        if isinstance(section.get(key), dict) and isinstance(value, dict):
            _merge(section[key], value, path, f"{prefix}{key}.")
        elif section.get(key) is None:
            section[key] = value
        elif value is not None:
            raise InputError(f"{path} sets {prefix}{key} twice. Keep only one.")
