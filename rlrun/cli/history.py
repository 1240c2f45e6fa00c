"""Which config goes with a checkpoint, and what a user has edited in config.yaml since."""

import re
from typing import Any

from rlrun.cli import keys
from rlrun.cli.keys import Config
from rlrun.run.directory import LOG, RunDirectory
from rlrun.run.origin import Origin, last_run_config, origin_of
from rlrun.secrets import masked
from rlrun.source import read


def made_by(run: RunDirectory, epoch: int | None) -> Config:
    """The config that made a checkpoint, by default the newest. Only config.yaml has secrets."""
    origin, config = origin_of(run, epoch), run.config()
    if made := origin.config if origin else last_run_config(run):
        _rewind(config, masked(config), masked(config), made)
    elif seeds := re.findall(rb"Training .*, with seed (\d+)\.\n", read(run.path / LOG) or b""):
        config["seed"] = int(seeds[-1])  # all that a release before 0.3.0 noted elsewhere
    return config


def with_edits(run: RunDirectory, epoch: int | None) -> Config:
    """The config that made a checkpoint, under any edits to config.yaml."""
    origin, config = origin_of(run, epoch), run.config()
    if origin and (last := last_run_config(run)):
        _rewind(config, masked(config), last, origin.config)
    return config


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
