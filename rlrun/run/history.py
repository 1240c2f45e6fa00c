"""What made each checkpoint: the config, the user's code, and the changes on the way there."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from rlrun.config import keys
from rlrun.config.keys import GROUPS, Config
from rlrun.config.meanings import Marks
from rlrun.config.saved import fixed_differences, listing
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.run.directory import LOG, MANIFEST, RunDirectory
from rlrun.run.upgrade import ADDED, seed_in, upgrade_config
from rlrun.secrets import masked
from rlrun.source import read

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    config: dict[str, Any]
    code: str | None = None  # its fingerprint
    history: list[dict[str, Any]] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """The config goes as YAML, which holds all that config.yaml can, such as numeric keys."""
        text = yaml.safe_dump(masked(self.config), sort_keys=False, allow_unicode=True)
        return {"code": self.code, "history": self.history, "config": text, "upgrades": len(ADDED)}


def origin_of(run: RunDirectory, epoch: int | None) -> Origin | None:
    """Of that checkpoint, or the newest. None if there is none, or an earlier release saved it."""
    for folder in map(run.checkpoint, run.epochs()[::-1] if epoch is None else [epoch]):
        with suppress(OSError, ValueError, LookupError, TypeError):  # for its loader to report
            origin = json.loads((folder / MANIFEST).read_bytes())["origin"]
            if config := _config(origin):
                return Origin(config, origin["code"], list(origin["history"]))
    return None


def last_run_config(run: RunDirectory) -> dict[str, Any] | None:
    """What rlrun last wrote to config.yaml, masked. Earlier releases kept no record of it."""
    return _config(run.record())


def _config(origin: dict[str, Any]) -> dict[str, Any] | None:
    with suppress(LookupError, TypeError, ValueError, yaml.YAMLError):
        text = origin["config"]
        config: dict[str, Any] = yaml.load(str(text), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if all(isinstance(config[section], dict) for section in GROUPS):
            upgrade_config(config, origin.get("upgrades", 0))
            return config
    return None


def made_by(run: RunDirectory, epoch: int | None) -> Config:
    """The config that made a checkpoint, by default the newest. Only config.yaml has secrets."""
    origin, config = origin_of(run, epoch), run.config()
    if made := origin.config if origin else last_run_config(run):
        _rewind(config, masked(config), masked(config), made)
    elif (seed := seed_in(read(run.path / LOG) or b"")) is not None:
        config["seed"] = seed
    return config


def with_edits(run: RunDirectory, epoch: int | None) -> Config:
    """The config that made a checkpoint, under any edits to config.yaml."""
    origin, config = origin_of(run, epoch), run.config()
    if origin and (last := last_run_config(run)):
        _rewind(config, masked(config), last, origin.config)
    return config


def marks_of(run: RunDirectory) -> Marks:
    return Marks(run.record().get("marks", {}))


def config_for_acting(run: RunDirectory, epoch: int | None) -> Config:
    """The config that made a checkpoint, with the edits to config.yaml that its policy allows."""
    made, config = made_by(run, epoch), with_edits(run, epoch)
    if differences := fixed_differences(made, config, marks_of(run), free=Key.TEST_CONDITION):
        raise edit_refusal(differences, run)
    if changes := keys.differences(made, config):
        log.warning("%s has been edited: %s.", run.path / "config.yaml", listing(changes))
    return config


def edit_refusal(differences: str, run: RunDirectory) -> InputError:
    return InputError(
        f"An edit to {run.path / 'config.yaml'} cannot change what the run is: in its checkpoint, "
        f"{differences}. Undo that, or start a new run from its networks with init_from=."
    )


def announce_skipping(run: RunDirectory, config: Config) -> None:
    changes = keys.differences(run.config(), config)
    kept = ", ".join(f"{key}={old}" for key, (old, _) in changes.items() if old != "unset")
    log.info("Skipping %s, which has finished.%s", run.path, kept and f" It keeps {kept}.")


def edited_keys(run: RunDirectory) -> set[str]:
    config = run.config()
    edited = keys.differences(last_run_config(run) or config, config)
    return edited.keys() & keys.differences(made_by(run, None), config)


def _rewind(config: Config, shown: Config, last: Config, made: Config) -> None:
    """Give `config` the values of `made`, wherever its masked form `shown` has those of `last`."""

    def same(key: str, one: Config, other: Config) -> bool:
        return not keys.differences({"": one.get(key, {})}, {"": other.get(key, {})})

    for key in made | last:
        sections: list[Any] = [side.get(key) for side in (config, shown, last, made)]
        if all(isinstance(section, dict) for section in sections):
            _rewind(*sections)
        elif same(key, shown, last) and not same(key, last, made):
            if key in made:
                config[key] = made[key]
            else:
                config.pop(key, None)


def code_record(run: RunDirectory, epoch: int | None) -> dict[str, Any]:
    """The run's record, naming the version of the user's code that made that checkpoint."""
    record, origin = run.record(), None if epoch is None else origin_of(run, epoch)
    if origin and origin.code and origin.code != record.get("code"):
        return record | {"code": origin.code, "failed_in": []}
    return record


def going_on(run: RunDirectory, epoch: int, steps: int, config: Config, code: str | None) -> Origin:
    """For the checkpoints that follow this one of `run`, with whatever changes here."""
    record = run.record()
    earlier = origin_of(run, epoch) or Origin(
        {}, record.get("code"), [e for e in record.get("history", []) if e["epoch"] <= epoch]
    )
    before = made_by(run, epoch)
    old, new = (masked(keys.flatten(side)) for side in (before, config))
    changes = {key: [old.get(key), new.get(key)] for key in keys.differences(before, config)}
    if earlier.code and earlier.code != code:
        changes["code"] = [earlier.code, code]
    entry = {"epoch": epoch, "steps": steps, "changes": changes}
    return Origin(config, code, earlier.history + [entry] * bool(changes and epoch))
