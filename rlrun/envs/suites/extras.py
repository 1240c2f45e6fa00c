"""Importing a package that only one of rlrun's extras installs."""

import importlib
import shlex
import sys
from types import ModuleType

from rlrun.errors import InputError


def install_command(extra: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", f"rlrun[{extra}]"])


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This environment needs {error.name}, which is not installed. To install it:\n"
            f"  {install_command(extra)}"
        ) from None
