"""What follows from the rest of a command, where Hydra would compose something else."""

from collections.abc import Mapping

from hydra.core.default_element import GroupDefault
from hydra.plugins.config_source import ConfigResult

RIDGE = "baseline.ridge"
_TRPOS_CHOICE = "algo/_value_network"
_NO_NETWORK = {"policy": "random", "baseline": "zero"}


def implied_settings(
    chosen: Mapping[str, str], files: Mapping[str, ConfigResult], setters: Mapping[str, str]
) -> dict[str, str]:
    """For a config of these `files`. `setters` has the last source to name each key."""
    algo, env = (f"{group}/{chosen.get(group)}" for group in ("algo", "env"))
    implied = {}
    for group, none in _NO_NETWORK.items():
        choosers = _choosers(group, files)
        # An environment's choice of network beats an algorithm's, unless that is to have none.
        if choosers.get(algo) == none and choosers.get(env) == chosen.get(group):
            implied[group] = none
    # Recipes, and commands for release 0.1, set this key under TRPO without naming its baseline.
    if RIDGE in setters and [*_choosers("baseline", files)] == [_TRPOS_CHOICE]:
        implied["baseline"] = "linear_feature"
    implied = {group: name for group, name in implied.items() if group not in setters}
    baseline = implied.get("baseline", chosen.get("baseline"))
    if setters.get("env.normalize_reward") == _TRPOS_CHOICE and baseline != "mlp":
        implied["env.normalize_reward"] = "false"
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
