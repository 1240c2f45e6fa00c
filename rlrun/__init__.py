"""rlrun: a reinforcement-learning trainer. `__all__` is its whole public Python surface.

Each name is imported when first used, so that `rlrun --help` does not wait for torch.
Editors and type checkers read the same names from `__init__.pyi`.
"""

import importlib
from typing import Any

from rlrun.errors import check_system

__version__ = "0.3.0"

_MODULES = {
    "train": "cli.python",
    "load_policy": "analysis.trained",
    "Policy": "nets.policy",
    "Baseline": "nets.baselines",
    "Algorithm": "algos.algorithm",
    "Callback": "run.user_callbacks",
    "MujocoTask": "envs.mujoco.task",
    "Key": "marks",
    "InputError": "errors",
    "RunError": "errors",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rlrun' has no attribute {name!r}")
    if _MODULES[name] != "errors":
        check_system()
    return getattr(importlib.import_module(f"rlrun.{_MODULES[name]}"), name)
