"""The ways a command ends badly, each with its exit status."""

import difflib
import sys
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input, found before anything is written. The message names the cause and the fix."""

    exit_status = 2


class TooLittleMemory(InputError):
    """Input that is bad only on this machine."""


class RunError(RuntimeError):
    """A failure while running, whose message says all that a traceback would."""

    exit_status = 1


class NotRestored(Exception):
    """An environment could not be put back in its saved state. The message says why."""


class Stopped(KeyboardInterrupt):
    """A signal ended the run. No `except Exception` in an environment can swallow it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number
        self.exit_status = 128 + signal_number


def check_system() -> None:
    """Before any import that Windows lacks."""
    if sys.platform.startswith("win"):
        raise InputError(
            "rlrun runs on Linux and macOS. On Windows, install and run it inside WSL, which "
            "`wsl --install` sets up."
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is likely to be a misspelling of."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.65)
    return by_lower_case[close[0]] if close else None


def suggest(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else all of them."""
    names = sorted(set(choices))
    if close := nearest(word, names):
        return f"Did you mean {prefix}{close}?"
    return f"The choices are: {', '.join(names) or 'none'}."
