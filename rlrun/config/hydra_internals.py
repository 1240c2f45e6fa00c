"""All that rlrun uses of Hydra's private interface.

The public one has no hook between the files that Hydra merges, and no way to replace its reader of
files. It parses flags, starts a sweep or prints a config only from `@hydra.main`, which owns the
process and its exit status.
"""

import copy
from typing import Any, Self

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.default_element import ResultDefault
from hydra.plugins.config_source import ConfigResult

from rlrun.config.sources import BUILT_IN, YamlFiles

__all__ = ["HookedLoader", "get_args_parser"]


class HookedLoader(ConfigLoaderImpl):
    """Hydra's loader, which hands each file to `rewrite` before merging it."""

    def __init__(self, config_dir: str | None) -> None:
        version.setbase("1.3")
        search_path = create_config_search_path(BUILT_IN)
        if config_dir is not None:
            search_path.prepend("command-line", f"file://{config_dir}", SearchPathQuery("schema"))
        super().__init__(search_path)
        self.repository = _Repository(search_path)
        self.repository.sources = [YamlFiles.instead_of(source) for source in self.get_sources()]
        self.hydra = Hydra("rlrun", self)

    def exists(self, name: str) -> bool:
        return self.repository.config_exists(name)

    def rewrite(self, name: str, package: str, file: ConfigResult) -> ConfigResult:
        raise NotImplementedError

    def _load_single_config(self, default: ResultDefault, repo: Any) -> ConfigResult:
        file = super()._load_single_config(default, repo)
        return self.rewrite(str(default.config_path), default.package or "", file)


class _Repository(ConfigRepository):
    def __deepcopy__(self, memo: object) -> Self:
        """Hydra copies this for every job, schemas and all, only to give it new `sources`."""
        return copy.copy(self)
