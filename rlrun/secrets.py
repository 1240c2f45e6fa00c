"""Telling a secret by its name."""

import re

_WORDS = re.compile(
    r"(^|_)(passw(or)?d|passphrase|pwd|secret|credentials?|apikey"
    r"|(api|access|private|secret|auth|licen[cs]e)_key)(_|$)"
    r"|(^|_)(token|auth|authorization)$"
)


def names_a_secret(name: str) -> bool:
    """As `api_key`, `accessToken` and `env.kwargs.db.password` do."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", name.rpartition(".")[2])
    return bool(_WORDS.search(words.lower()))
