"""The `key=value` words of a command line."""

from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlrun.errors import InputError, suggest

_PATH_KEYS = ("resume", "run_dir", "init_from", "env.id")
_SWEEPABLE_PATH_KEYS = ("init_from", "env.id")
VERBS = ("eval", "list")


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_paths(words: Sequence[str], *, sweep: bool) -> list[str]:
    """Hydra's grammar rejects `=`, `,`, spaces and accents in a bare value, and paths have them."""
    result = []
    for word in words:
        key, _, value = word.partition("=")
        if key in _PATH_KEYS and value != "null" and not value.startswith(("'", '"')):
            if not value:
                raise InputError(f"{key}= needs a value. Is a shell variable unset?")
            several = sweep and key in _SWEEPABLE_PATH_KEYS and not Path(value).exists()
            word = f"{key}=" + ",".join(map(quoted, value.split(",") if several else [value]))
        result.append(word)
    return result


def parse(words: Sequence[str]) -> list[Override]:
    parser, overrides = OverridesParser.create(), []
    for word in words:
        try:
            overrides += parser.parse_overrides([word])
        except HydraException:
            key, equals, value = word.partition("=")
            if equals and key:
                hint = f"""If the value is text, quote it: "{key}='{value}'"."""
            elif (close := suggest(word, VERBS, "rlrun ")).startswith("Did"):
                hint = close
            else:
                hint = "Write key=value, with no spaces around the = or inside a list."
            raise InputError(f"Cannot read {word!r}. {hint}") from None
    return overrides
