"""Telling a secret by its name, and keeping it out of what is shown."""

import re
from typing import Any

MASK = "***"

_WORDS = re.compile(
    r"(^|_)(passw(or)?d|passphrase|pwd|secret|credentials?|apikey"
    r"|(api|access|private|secret|auth|licen[cs]e)_key)(_|$)"
    r"|(^|_)(token|auth|authorization)$"
)
_REFERENCE = re.compile(r"\$\{oc\.env:\s*\w+\s*\}")
_URL_PASSWORD = re.compile(r"(\w://[^\s/:@]*:)(?!\$\{)[^\s/@]+(?=@)")


def names_a_secret(name: str) -> bool:
    """As `api_key`, `accessToken` and `env.kwargs.db.password` do."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", name.rpartition(".")[2])
    return bool(_WORDS.search(words.lower()))


def masked(config: Any, *, secret: bool = False) -> Any:
    """A copy of a nested or flat config, with `***` for each secret that was typed into it.

    A reference such as `${oc.env:KEY}` gives nothing away, and stays.
    """
    if isinstance(config, dict):
        return {
            key: masked(value, secret=secret or any(map(names_a_secret, str(key).split("."))))
            for key, value in config.items()
        }
    if isinstance(config, list | tuple):
        return [masked(value, secret=secret) for value in config]
    if config is None or isinstance(config, bool) or _REFERENCE.fullmatch(str(config)):
        return config
    if secret:
        return MASK
    return _URL_PASSWORD.sub(rf"\1{MASK}", config) if isinstance(config, str) else config
