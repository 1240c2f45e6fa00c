"""Reading the YAML files of `--config-dir` as editors save them."""

import re
from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf

from rlrun.errors import InputError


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
        if config_path.startswith(("experiment/", "tuned/")) and header["package"] is None:
            header["package"] = "_global_"  # a recipe or overlay can mean nothing else
        return ConfigResult(self.provider, self.full_path(), config, header)

    def is_config(self, config_path: str) -> bool:
        misnamed = Path(self.path, f"{config_path.removesuffix('.yml')}.yml")
        if not super().is_config(config_path) and misnamed.is_file():
            raise InputError(f"Hydra reads only names that end in .yaml, so rename {misnamed}.")
        return super().is_config(config_path)
