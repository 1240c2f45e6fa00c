"""Choices of a group that follow from the rest of a command, where Hydra would make another."""

from collections.abc import Collection, Mapping

from hydra.core.default_element import GroupDefault
from hydra.plugins.config_source import ConfigResult

RIDGE = "baseline.ridge"
_NO_NETWORK = {"policy": "random", "baseline": "zero"}


def implied_choices(
    chosen: Mapping[str, str], files: Mapping[str, ConfigResult], asked: Collection[str]
) -> dict[str, str]:
    """For a config of these `files`, in which they or the command line set the keys `asked`."""
    algo, env = (f"{group}/{chosen.get(group)}" for group in ("algo", "env"))
    implied = {}
    for group, none in _NO_NETWORK.items():
        choosers = _choosers(group, files)
        # An environment's choice of network beats an algorithm's, unless that is to have none.
        if choosers.get(algo) == none and choosers.get(env) == chosen.get(group):
            implied[group] = none
    # Recipes, and commands for release 0.1, set this key under TRPO without naming its baseline.
    if RIDGE in asked and [*_choosers("baseline", files)] == ["algo/_value_network"]:
        implied["baseline"] = "linear_feature"
    return implied


def _choosers(group: str, files: Mapping[str, ConfigResult]) -> dict[str, str | None]:
    """The files that override the choice from `group`, and with what."""
    return {
        name: entry.get_name()
        for name, file in files.items()
        for entry in file.defaults_list or ()
        if isinstance(entry, GroupDefault)
        and entry.override
        and entry.group in (group, f"/{group}")
    }
