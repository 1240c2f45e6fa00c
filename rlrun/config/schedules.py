"""What a schedule of `auto` means.

A run needs its steps to shrink if it is to settle. A short trial cannot settle anyway, and with
constant steps it can be extended to another short budget as if it had always been that long.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from rlrun.config import keys
from rlrun.config.keys import Config

LONG_ENOUGH = 20_000  # steps
_EPISODE_GUESS = 200  # steps
_KEYS = [f"{name}_schedule" for name in ("lr", "max_kl_step", "clip_range", "entropy_coeff")]


def batch_steps(batch_size: int | None, batch_episodes: int | None) -> int:
    """About how many an epoch takes."""
    return batch_size or _EPISODE_GUESS * (batch_episodes or 0)


def schedules(config: Config) -> dict[str, str]:
    """Each schedule of a checked config, by its dotted key, and none as `auto`."""
    size = batch_steps(config["batch_size"], config["batch_episodes"])
    steps = config["total_steps"] or config["n_epochs"] * size
    auto = "linear" if steps >= LONG_ENOUGH else "constant"
    return {key: auto if value == "auto" else value for key, value in _given(config).items()}


@contextmanager
def schedules_chosen(config: Config) -> Iterator[None]:
    """Only while the parts are built, so that a resume with another budget chooses again."""
    chosen, automatic = schedules(config), [k for k, x in _given(config).items() if x == "auto"]
    for key in automatic:
        keys.assign(config, key, chosen[key])
    try:
        yield
    finally:
        for key in automatic:
            keys.assign(config, key, "auto")


def _given(config: Config) -> Config:
    return {
        f"{group}.{name}": value
        for group in ("algo", "baseline")
        for name, value in config[group].items()
        if name in _KEYS
    }
