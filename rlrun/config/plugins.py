"""What rlrun knows of Hydra's launchers and sweepers, before any of them runs."""

from typing import Any

from rlrun.errors import InputError
from rlrun.extras import install_command

_EXTRAS = {
    "hydra/launcher/joblib": "joblib",
    "hydra/launcher/submitit_local": "submitit",
    "hydra/launcher/submitit_slurm": "submitit",
    "hydra/launcher/ray": "ray-launcher",
    "hydra/sweeper/optuna": "optuna",
}

# Where a plugin's own default does not suit long jobs whose score is a return.
DEFAULTS: dict[str, dict[str, Any]] = {
    "hydra/launcher/joblib": {"batch_size": "1"},  # or skipped jobs teach it to deal out handfuls
    "hydra/launcher/submitit_slurm": {"max_num_timeout": 20},
    "hydra/sweeper/optuna": {"direction": "maximize", "max_failure_rate": 1.0},
    # With a seed, the same search proposes the same jobs again, and so skips the finished ones.
    **{f"hydra/sweeper/sampler/{name}": {"seed": 0} for name in ("tpe", "random", "cmaes")},
}


def missing_extra(config_name: str) -> InputError | None:
    """The error for a config that Hydra could not find, if an extra would bring it."""
    if not (extra := _EXTRAS.get(config_name)):
        return None
    group, _, choice = config_name.rpartition("/")
    command = install_command(extra)
    return InputError(f"{group}={choice} is not installed. To install it:\n  {command}")
