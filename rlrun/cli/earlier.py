"""Giving a run's command again, under a release whose defaults and tuned settings are others."""

import logging
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import rlrun
from rlrun.config import keys
from rlrun.config.compose import Loader
from rlrun.config.keys import Choices, Config
from rlrun.errors import InputError
from rlrun.run.directory import RunDirectory

log = logging.getLogger(__name__)


def first_release(record: dict[str, Any]) -> str:
    """The version of rlrun that began the run with this record, or that is about to."""
    latest = record.get("versions", {}).get("rlrun", rlrun.__version__)
    return str(record.get("first_release", latest))


def with_earlier_defaults(
    run: RunDirectory, config: Config, choices: Choices, loader: Loader
) -> tuple[Config, Choices]:
    """If another release began `run`, it keeps each value that its user has never set."""
    try:
        record, saved = run.record(), run.config()
    except InputError:
        return config, choices  # there is no run, or a damaged one that the launch will report
    if first_release(record) == rlrun.__version__:
        return config, choices

    own, earlier = _own_keys(record, loader), record.get("choices", {})
    by_default = {"baseline", "tuned"} - own
    if any(earlier.get(g) != choices.get(g) for g in (earlier | choices).keys() - by_default):
        return config, choices
    own -= choices.keys()
    own |= keys.rivals_of(own)

    def is_own(key: str) -> bool:
        return any(f"{key}.".startswith(f"{name}.") for name in own)

    kept: Config = {}
    for source, wanted in ((saved, False), (config, True)):
        for key, value in keys.flatten(source).items():
            if is_own(key) == wanted:
                keys.assign(kept, key, value)
    return kept, earlier


def warn_of_earlier_jobs(sweep: Path) -> None:
    """A job that has not begun has no saved defaults to keep."""
    releases = set()
    for record in sweep.glob("*/run.json"):
        with suppress(InputError):  # damaged, which that job will report
            releases.add(first_release(RunDirectory(record.parent).record()))
    if earlier := sorted(releases - {rlrun.__version__}):
        log.warning(
            "The jobs here that rlrun %s began keep its defaults and tuned settings. New jobs take "
            "those of %s, so their scores may not be comparable.",
            " and ".join(earlier),
            rlrun.__version__,
        )


def _own_keys(record: dict[str, Any], loader: Loader) -> set[str]:
    """Those that the present command and its files set, and those of the run's earlier commands."""
    commands = [record.get("command", ""), *record.get("resumed_by", [])]
    words = [word for command in commands for word in shlex.split(command)]
    return loader.users_keys() | {word.lstrip("+~").partition("=")[0] for word in words}
