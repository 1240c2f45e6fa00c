"""Choices of a group that follow from the rest of a command, where Hydra would make another."""

from hydra._internal.config_repository import ConfigRepository
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

RIDGE = "baseline.ridge"
_NO_NETWORK = {"policy": "random", "baseline": "zero"}


def implied_choices(
    config: DictConfig, overrides: list[Override], files: ConfigRepository
) -> list[str]:
    """The words with which to compose `config` again. None changes a choice that was typed."""
    chosen = config.hydra.runtime.choices

    def choice_of(chooser: str, group: str) -> object:
        file = files.load_config(f"{chooser}/{chosen.get(chooser)}")
        entries = (file and file.defaults_list) or ()
        return next((e.get_name() for e in entries if vars(e).get("group") == f"/{group}"), None)

    # An environment's choice of network beats an algorithm's, unless that is to have none.
    implied = {
        group: none
        for group, none in _NO_NETWORK.items()
        if choice_of("env", group) == chosen.get(group) and choice_of("algo", group) == none
    }
    # Commands for release 0.1 set this key under TRPO without naming the baseline that has it.
    if chosen.get("baseline") == "mlp" and OmegaConf.select(config, RIDGE) is not None:
        implied["baseline"] = "linear_feature"
    typed = {override.key_or_group for override in overrides}
    return [f"{group}={choice}" for group, choice in implied.items() if group not in typed]
