"""Building C++ with the machine's compiler, and keeping the result for the user.

An entry is named by a hash of its source, the compiler and the processor, and then by a hash of
its own content. It appears whole, by a rename, so jobs side by side need no lock.
"""

import ctypes
import hashlib
import logging
import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

log = logging.getLogger(__name__)

_FLAGS = (
    *("-x", "c++", "-std=c++17", "-O2", "-march=native", "-fopenmp-simd", "-ffp-contract=fast"),
    *("-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing", "-fPIC", "-pthread", "-w"),
)


class CannotBuild(Exception):
    pass


def find_compiler() -> tuple[str, ...] | None:
    """Its command, if there is one. `CXX` chooses it."""
    names = [os.environ["CXX"]] if os.environ.get("CXX") else ["c++", "g++", "clang++"]
    commands = (tuple(shlex.split(name)) for name in names)
    return next((words for words in commands if words and shutil.which(words[0])), None)


def library(source: str, purpose: str) -> ctypes.CDLL:
    """`purpose` is for the line that shows a build in progress."""
    if not (compiler := find_compiler()):
        raise CannotBuild("there is no C++ compiler")
    key, folder = (
        _hash((_target(compiler) + source).encode()),
        user_cache_path("rlrun") / "compiled",
    )
    with suppress(OSError):
        for entry in folder.glob(f"{key}-*.so"):
            if entry.stem == f"{key}-{_hash(entry.read_bytes())}":
                return ctypes.CDLL(str(entry))
            entry.unlink()
    log.info("Compiling %s. Later runs will reuse it.", purpose)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            built = Path(scratch) / f"{key}.so"
            _run(compiler, "-shared", "-o", str(built), source=source)
            with suppress(OSError):  # with no cache, the run must still give the same results
                return ctypes.CDLL(str(_store(built, folder)))
            return ctypes.CDLL(str(built))
    except OSError as error:
        raise CannotBuild(f"the build failed: {error}") from None


def _store(built: Path, folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        copy = Path(shutil.copy(built, staging))
        return copy.replace(folder / f"{built.stem}-{_hash(copy.read_bytes())}.so")


@cache
def _target(compiler: tuple[str, ...]) -> str:
    """Its predefined macros tell its version, and this processor's features."""
    return " ".join(_FLAGS) + "".join(sorted(_run(compiler, "-E", "-dM").splitlines()))


def _run(compiler: tuple[str, ...], *options: str, source: str = "") -> str:
    # In a session of its own, since a first Ctrl-C lets the epoch finish.
    command = [*compiler, *_FLAGS, *options, "-"]
    try:
        result = subprocess.run(
            command, input=source, capture_output=True, errors="replace", start_new_session=True
        )
    except OSError as error:
        raise CannotBuild(f"{compiler[0]} could not be started: {error.strerror}") from None
    if result.returncode:
        log.debug("%s", result.stderr)
        first = next((line for line in result.stderr.splitlines() if "error" in line), "")
        raise CannotBuild(f"{compiler[0]} failed with status {result.returncode}. {first[:200]}")
    return result.stdout


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
