"""Where a tuned overlay gives way: nobody typed its values, so they must not spoil a command."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from rlrun.config import keys
from rlrun.config.compose import Loader
from rlrun.config.keys import Choices, Config
from rlrun.errors import InputError
from rlrun.run.directory import RunDirectory

# `init_from` starts a part afresh if one of these changes. Beside each is the key of its kind.
_INHERITED = {"policy.init_std": "policy.learn_std", "baseline.activation": "baseline._target_"}


def give_way(config: Config, choices: Choices, loader: Loader, folder: Path | None) -> None:
    """Changes `config`, which is for a run in `folder`."""
    here = keys.flatten(config)
    changes = dict(_out_of_bounds(here, choices, loader))
    if config.get("init_from") is not None:
        with suppress(InputError):  # a missing or damaged run, which the launch will report
            changes |= _inherited(here, choices, loader, folder)
    if changes:
        for key in changes.keys() - loader.users_keys():
            keys.assign(config, key, changes[key])


def _out_of_bounds(here: Config, choices: Choices, loader: Loader) -> Iterator[tuple[str, Any]]:
    """The tuned values that other keys rule out, each with its default."""
    key = "algo.entropy_coeff"
    if here.get("algo.entropy_method") == "none" and _is_tuned(key, here, choices, loader):
        yield key, 0.0
    if _is_tuned(key := "policy.init_std", here, choices, loader):
        least, most = here.get("policy.min_std"), here.get("policy.max_std")
        with suppress(TypeError):  # not numbers, which the launch will report
            if here[key] < least or here[key] > (most or here[key]):
                yield key, 1.0


def _inherited(here: Config, choices: Choices, loader: Loader, folder: Path | None) -> Config:
    """The source's values, where it and the new run differ only because one of them is tuned."""
    if folder and RunDirectory(folder).exists():  # it has them already, and the source may be gone
        saved = keys.flatten(RunDirectory(folder).config())
        return {key: saved[key] for key in _INHERITED if key in saved and key in here}
    source, _ = RunDirectory.find(Path(str(here["init_from"])))
    there = keys.flatten(source.config())
    sides = (here, choices), (there, source.record().get("choices", {}))
    return {
        key: there[key]
        for key, kind in _INHERITED.items()
        if key in here and key in there and here.get(kind) == there.get(kind)
        if any(_is_tuned(key, flat, chosen, loader) for flat, chosen in sides)
    }


def _is_tuned(key: str, flat: Config, choices: Choices, loader: Loader) -> bool:
    overlay = loader.repository.load_config(f"tuned/{choices.get('tuned')}")
    value = overlay and OmegaConf.select(overlay.config, key, throw_on_resolution_failure=False)
    return value is not None and value == flat.get(key)
