"""Reading a Minari dataset that is on this machine. Nothing is ever downloaded."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.data.demonstrations import Demonstrations, named
from rlrun.envs.spaces import nested
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.arrays import action_bounds
from rlrun.errors import InputError
from rlrun.extras import require
from rlrun.types import Array

METADATA = "data/metadata.json"


def find_dataset(name: str) -> Path:
    """The folder in which Minari keeps the dataset with this id."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    if not os.path.isfile(root / name / METADATA):  # noqa: PTH113  (Path.is_file can raise)
        raise InputError(
            f"There is no Minari dataset {name} in {root}, and rlrun downloads nothing. To fetch "
            f"it:\n  minari download {name}"
        )
    return root / name


def read_dataset(folder: Path) -> Demonstrations:
    minari = require("minari", "minari")
    require("h5py", "minari")
    try:
        # For a space that is not stored, Minari would run the code that the dataset names.
        metadata = json.loads((folder / METADATA).read_bytes())
        if not (metadata.get("observation_space") and metadata.get("action_space")):
            raise ValueError("its metadata lacks the spaces")
        dataset = minari.MinariDataset(folder / "data")
        episodes = [_arrays(episode, dataset) for episode in dataset.iterate_episodes()]
        if not episodes:
            raise ValueError("it has no episodes")
        arrays = {name: np.concatenate([each[name] for each in episodes]) for name in episodes[0]}
    except Exception as error:  # Minari and HDF5 report a damaged dataset in every way there is
        raise InputError(f"The Minari dataset in {folder} cannot be read: {error!r}") from None
    arrays |= named("action_bounds", action_bounds(ActionCodec(dataset.action_space, None)))
    return Demonstrations(arrays, str(folder))


def _arrays(episode: Any, dataset: Any) -> dict[str, Array]:
    seen = dict(_members(dataset.observation_space, episode.observations))
    terminated = np.asarray(episode.terminations, bool)
    last = np.arange(len(terminated)) == len(terminated) - 1  # which a dataset may leave unmarked
    return {
        **named("observation", {path: values[:-1] for path, values in seen.items()}),
        **named("action", dict(_members(dataset.action_space, episode.actions))),
        "reward": np.asarray(episode.rewards),
        "terminated": last & terminated,
        "truncated": last & ~terminated,
        **named("final_observation", {path: values[-1:] for path, values in seen.items()}),
    }


def _members(
    space: gym.Space[Any], values: Any, path: nested.Path = ()
) -> Iterator[tuple[nested.Path, Array]]:
    """Without text, which no policy sees."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        keys: Any = space.keys() if isinstance(space, gym.spaces.Dict) else range(len(space))
        for key in keys:
            yield from _members(space[key], values[key], (*path, key))
    elif space.shape is not None:
        yield path, np.asarray(values)
