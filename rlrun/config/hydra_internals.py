"""Where Hydra reads its YAML: the files of `--config-dir`, and those of installed packages."""

import copy
import pickle
import re
from functools import cache
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Self

import yaml
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.core_plugins.importlib_resources_config_source import (
    ImportlibResourcesConfigSource,
)
from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf

from rlrun.errors import InputError


class Sources(ConfigRepository):
    def __init__(self, search_path: ConfigSearchPath) -> None:
        super().__init__(search_path)
        ours = {"file": UserFiles, "pkg": PackageFiles}
        for place, source in enumerate(self.sources):
            if reader := ours.get(source.scheme()):
                self.sources[place] = reader(source.provider, source.full_path())

    def __deepcopy__(self, memo: object) -> Self:
        """Hydra copies this for every job, schemas and all, only to give it new `sources`."""
        return copy.copy(self)


class PackageFiles(ImportlibResourcesConfigSource):
    """Parses a text once, since a sweep composes each of its jobs several times."""

    def _read_config(self, res: Traversable) -> ConfigResult:
        text = res.read_text(encoding="utf-8")
        config, header = pickle.loads(_parsed(text)), self._get_header_dict(text)
        return ConfigResult(self.provider, self.full_path(), config, header)


@cache
def _parsed(text: str) -> bytes:
    """Hydra changes what it is given, and a pickle is the quickest way to a fresh copy."""
    return pickle.dumps(OmegaConf.create(text))


class UserFiles(FileConfigSource):
    """Hydra's own reader misses a `# @package` line after a byte-order mark, `---` or a comment."""

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        try:
            text = path.read_text(encoding="utf-8-sig")
            packages = re.findall(r"^#\s*@package.*", text, re.MULTILINE)
            config, header = OmegaConf.create(text), self._get_header_dict("\n".join(packages))
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8. Save it with that encoding.") from None
        except (yaml.YAMLError, ValueError, OSError, AssertionError) as error:
            raise InputError(f"{path} is not valid YAML: {error}") from None
        if not isinstance(config, DictConfig):
            raise InputError(f"{path} must hold keys and values, not a list.")
        config = OmegaConf.create(_nested(OmegaConf.to_container(config), path))
        if config_path.startswith(("experiment/", "tuned/")) and header["package"] is None:
            header["package"] = "_global_"  # a recipe or overlay can mean nothing else
        return ConfigResult(self.provider, self.full_path(), config, header)

    def is_config(self, config_path: str) -> bool:
        misnamed = Path(self.path, f"{config_path.removesuffix('.yml')}.yml")
        if not super().is_config(config_path) and misnamed.is_file():
            raise InputError(f"Hydra reads only names that end in .yaml, so rename {misnamed}.")
        return super().is_config(config_path)


def _nested(section: Any, path: Path) -> dict[Any, Any]:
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


def _merge(section: dict[Any, Any], more: dict[Any, Any], path: Path, prefix: str = "") -> None:
    for key, value in more.items():
        if isinstance(section.get(key), dict) and isinstance(value, dict):
            _merge(section[key], value, path, f"{prefix}{key}.")
        elif section.get(key) is None:
            section[key] = value
        elif value is not None:
            raise InputError(f"{path} sets {prefix}{key} twice. Keep only one.")
