"""The `key=value` words of a command line."""

from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlrun.config.keys import OPTIONAL_GROUPS
from rlrun.errors import InputError, nearest
from rlrun.secrets import masked, redacted

_SWEEPABLE_PATH_KEYS = ("init_from", "env.id", "env.policy", "algo.expert", "algo.cell_function")
_PATH_KEYS = ("resume", "run_dir", *_SWEEPABLE_PATH_KEYS)
VERBS = ("eval", "report", "export", "list")


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_paths(words: Sequence[str], *, sweep: bool) -> list[str]:
    """Hydra's grammar rejects `=`, `,`, spaces and accents in a bare value, and paths have them."""
    result = []
    for word in words:
        key, equals, value = word.partition("=")
        if key in _PATH_KEYS and equals and not value.strip("'\""):
            raise InputError(f"{key}= needs a value. Is a shell variable unset?")
        if key in _PATH_KEYS and equals and value != "null" and not value.startswith(("'", '"')):
            several = sweep and key in _SWEEPABLE_PATH_KEYS and not Path(value).exists()
            word = f"{key}=" + ",".join(map(quoted, value.split(",") if several else [value]))
        result.append(word)
    return result


def as_config(words: Sequence[str]) -> dict[str, str]:
    """Each key with the text after it, whether or not Hydra can read that."""
    return {
        key.lstrip("+~"): value.strip("'\"")
        for key, _, value in (word.partition("=") for word in words)
        if value not in ("", "null", "true", "false")
    }


def shown(word: str) -> str:
    """`word` without any secret that was typed in it."""
    typed = as_config([word])
    if (hidden := masked(typed)) != typed:
        word = "{}={}".format(word.partition("=")[0], *hidden.values())
    return redacted(word)


def parse(words: Sequence[str]) -> list[Override]:
    parser, overrides = OverridesParser.create(), []
    for word in words:
        try:
            overrides += parser.parse_overrides([word])
        except HydraException:
            raise InputError(f"Cannot read {word!r}. {_advice(word)}") from None
    return overrides


def turns_off(override: Override) -> bool:
    """Whether it is `~tuned`, `tuned=null` or `tuned=[]`, or the same for `experiment`."""
    return override.key_or_group in OPTIONAL_GROUPS and override.value() in (None, [])


def _advice(word: str) -> str:
    key, _, value = word.partition("=")
    if key and value.startswith(("[", "(")):
        return f"Write a list in brackets, with no spaces: '{key}=[64,64]'."
    if key and value:
        return f"""If the value is text, quote it: "{key}='{value}'"."""
    if word in ("train", "run"):
        return "Leave it out: training needs no verb."
    if verb := nearest(word, VERBS):
        return f"Did you mean rlrun {verb}? It comes first."
    return f"Write {word if word in _PATH_KEYS else 'key'}=VALUE, with no spaces around the =."
