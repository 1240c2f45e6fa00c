"""What made each checkpoint: the config, the user's code, and the changes on the way there."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from rlrun.run.directory import MANIFEST, SECTIONS, RunDirectory
from rlrun.run.upgrade import upgrade
from rlrun.secrets import masked


@dataclass(frozen=True)
class Origin:
    config: dict[str, Any]
    code: str | None = None  # its fingerprint
    history: list[dict[str, Any]] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """The config goes as YAML, which holds all that config.yaml can, such as numeric keys."""
        text = yaml.safe_dump(masked(self.config), sort_keys=False, allow_unicode=True)
        return {"code": self.code, "history": self.history, "config": text}


def origin_of(run: RunDirectory, epoch: int | None) -> Origin | None:
    """Of that checkpoint, or the newest. None if there is none, or an earlier release saved it."""
    for folder in map(run.checkpoint, run.epochs()[::-1] if epoch is None else [epoch]):
        with suppress(OSError, ValueError, LookupError, TypeError):  # for its loader to report
            origin = json.loads((folder / MANIFEST).read_bytes())["origin"]
            if config := _config(origin["config"]):
                return Origin(config, origin["code"], list(origin["history"]))
    return None


def last_run_config(run: RunDirectory) -> dict[str, Any] | None:
    """What rlrun last wrote to config.yaml, masked. Earlier releases kept no record of it."""
    return _config(run.record().get("config"))


def _config(text: object) -> dict[str, Any] | None:
    with suppress(LookupError, TypeError, ValueError, yaml.YAMLError):
        config: dict[str, Any] = yaml.load(str(text), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if all(isinstance(config[section], dict) for section in SECTIONS):
            upgrade(config)
            return config
    return None
