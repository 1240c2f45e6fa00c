"""Importing a package that only one of rlrun's extras installs."""

import importlib
import importlib.metadata
import importlib.util
import shlex
import shutil
import sys
import warnings
from types import ModuleType

from rlrun.errors import InputError


def install_command(extra: str) -> str:
    """It names the extra's own packages, since rlrun is on no index and its source may be gone."""
    lines = (line.partition(";") for line in importlib.metadata.requires("rlrun") or [])
    packages = [package for package, _, marker in lines if marker.strip() == f'extra == "{extra}"']
    installer = [sys.executable, "-m", "pip", "install"]
    if not importlib.util.find_spec("pip") and shutil.which("uv"):  # whose environments have none
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, *packages])


def require_extra(module: str, user: str, extra: str) -> None:
    """`user` is what needs the module, which is not imported here."""
    if not importlib.util.find_spec(module):
        raise InputError(f"{user} needs {module}. To install it:\n  {install_command(extra)}")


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
