"""Telling a secret by its name, and keeping it out of what is shown."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rlrun.errors import InputError

MASK = "***"

_WORDS = re.compile(
    r"(^|_)(passw(or)?d|passphrase|pwd|secret|credentials?|apikey"
    r"|(api|access|private|secret|auth|licen[cs]e)_key)(_|$)"
    r"|(^|_)(token|auth|authorization)$"
)
_REFERENCE = re.compile(r"\$\{oc\.env:\s*(\w+)\s*\}")
_VARIABLE = re.compile(r"(^|_)(key|pass|pin|pat|dsn|login|cookie)$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[\w+=-]{16,}|[\w-]*[\da-f]{24,}")
_URL_PASSWORD = re.compile(r"(\w://[^\s/:@]*:)(?!\$\{)[^\s/@]+(?=@)")
_SHORTEST = 4  # characters; a shorter secret would be found in any text

_values: set[str] = set()  # every secret that this process has met
_variables: dict[str, str] = {}  # those that trusted configs take from the environment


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


def holds_a_secret(variable: str, config: Any) -> bool:
    """By the environment variable's name, by its value, or by where that stands in `config`."""
    value = os.environ.get(variable, "")
    return bool(value) and bool(
        names_a_secret(variable)
        or _VARIABLE.search(variable)
        or _RANDOM.fullmatch(value)
        or _URL_PASSWORD.search(value)
        or any(value in secret for secret in _typed(config, masked(config)))
    )


def references(config: Any) -> list[str]:
    """The environment variables that a config refers to."""
    return list(dict.fromkeys(_REFERENCE.findall(str(config))))


def remember(config: Any) -> None:
    """Keep the secrets that are typed in `config` out of all text from now on."""
    _values.update(_typed(config, masked(config)))


def known_secrets() -> frozenset[str]:
    return frozenset(_values)


def forget() -> None:
    """Once a command has said its last, so that the next one's words are left alone."""
    _values.clear()
    _variables.clear()


def _typed(config: Any, shown: Any) -> Iterator[str]:
    if isinstance(config, dict):
        config, shown = list(config.values()), list(shown.values())
    if isinstance(config, list | tuple):
        for pair in zip(config, shown, strict=True):
            yield from _typed(*pair)
    elif shown == MASK:
        yield str(config)
    elif isinstance(config, str):
        yield from (url[0].removeprefix(url[1]) for url in _URL_PASSWORD.finditer(config))


def read_variables(config: Any) -> None:
    """Let `revealed` fill the references of a config that the user has typed or trusts."""
    remember(config)
    for name in references(config):
        if name not in os.environ:
            raise InputError(
                f"The config reads a secret from the environment variable {name}, which is not "
                "set. Set it, and try again."
            )
        _variables[name] = os.environ[name]
        _values.add(_variables[name])
        remember(_variables[name])


def revealed(config: Any) -> Any:
    """A copy with the value of each reference, for a part's constructor and nothing else."""
    if isinstance(config, dict):
        return {key: revealed(value) for key, value in config.items()}
    if isinstance(config, list):
        return list(map(revealed, config))
    if isinstance(config, str):
        return _REFERENCE.sub(lambda match: _variables.get(match[1], match[0]), config)
    return config


def redacted(text: str) -> str:
    """`text` with `***` for every secret that this process has met."""
    for value in sorted(_values, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            pattern = f"{re.escape(value)}|{re.escape(repr(value)[1:-1])}"
            short = len(value) < 2 * _SHORTEST  # enough to be part of a word or number by chance
            text = re.sub(rf"(?<![\w.])({pattern})(?!\w)" if short else pattern, MASK, text)
        else:
            text = text.replace(f": {value!r}", f": {MASK!r}")  # as a dict of arguments prints it
    return text


def as_config(words: Sequence[str]) -> dict[str, str]:
    """Each key with the text after it, whether or not Hydra can read that."""
    return {
        key.lstrip("+~"): value.strip("'\"")
        for key, _, value in (word.partition("=") for word in words)
        if value not in ("", "null", "true", "false")
    }


def redacted_override(word: str) -> str:
    """`word` without any secret that was typed in it."""
    typed = as_config([word])
    if (hidden := masked(typed)) != typed:
        word = "{}={}".format(word.partition("=")[0], *hidden.values())
    return redacted(word)


@contextmanager
def redacting_errors() -> Iterator[None]:
    """For callers in Python, who print an error themselves."""
    try:
        yield
    except Exception as error:
        link: BaseException | None = error
        seen = set()
        while link and id(link) not in seen:
            seen.add(id(link))
            link.args = tuple(redacted(a) if isinstance(a, str) else a for a in link.args)
            link = link.__cause__ or link.__context__
        raise
