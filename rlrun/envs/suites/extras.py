"""Importing a package that only one of rlrun's extras installs."""

import importlib
import shlex
import sys
import warnings
from types import ModuleType

from rlrun.errors import InputError


def install_command(extra: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", f"rlrun[{extra}]"])


def require(module: str, extra: str) -> ModuleType:
    try:
        with warnings.catch_warnings():
            # A worker is sent the spec of its id, which the package then registers again.
            warnings.filterwarnings("ignore", ".*Overriding environment")
            return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This environment needs {error.name}, which is not installed. To install it:\n"
            f"  {install_command(extra)}"
        ) from None
