"""The `key=value` overrides of a command line."""

import math
import os
from collections.abc import Sequence
from itertools import islice, product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlrun.config.keys import OPTIONAL_GROUPS
from rlrun.config.meanings import Marks
from rlrun.errors import InputError, nearest
from rlrun.marks import Key

VERBS = ("eval", "report", "export", "import", "list")
MOST_COMBINATIONS = 1000


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_paths(words: Sequence[str], *, sweep: bool) -> list[str]:
    """Hydra's grammar rejects `=`, `,`, spaces and accents in a bare value, and paths have them."""
    result = []
    for word in words:
        key, equals, value = word.partition("=")
        if equals and _is_path(key, value):
            if not value.strip("'\""):
                raise InputError(f"{key}= needs a value. Is a shell variable unset?")
            if value != "null" and not value.startswith(("'", '"')):
                several = sweep and key not in ("resume", "run_dir") and not os.path.lexists(value)
                word = f"{key}=" + ",".join(map(quoted, value.split(",") if several else [value]))
        result.append(word)
    return result


def _is_path(key: str, value: str) -> bool:
    """Reading a part's marks imports torch, so that waits until Hydra might misread the value."""
    exists = os.path.lexists(os.path.expanduser(value))  # noqa: PTH111
    try:
        OverridesParser.create().parse_override(f"{key}={value}")
    except HydraException:
        return exists or Key.PATH in Marks().of(key)  # a user's part cannot be imported yet
    in_doubt = "." not in key or exists or not value.strip("'\"")
    return in_doubt and Key.PATH in Marks().of(key)


def parse(words: Sequence[str]) -> list[Override]:
    parser, overrides = OverridesParser.create(), []
    for word in words:
        try:
            overrides += parser.parse_overrides([word])
        except HydraException:
            raise InputError(f"Cannot read {word!r}. {_advice(word)}") from None
    return overrides


def combinations(words: Sequence[str]) -> list[dict[str, Any]]:
    """Each combination of the values of `key=a,b` and `key=range(3)`, the last key fastest."""
    values = {}
    for override in parse(words):
        if override.is_delete() or override.is_interval_sweep():
            raise InputError(f"{override.input_line} must be key=value, or key=a,b,c.")
        swept = override.is_sweep_override()
        given = override.sweep_string_iterator() if swept else [override.get_value_string()]
        each = (parse([f"key={text}"])[0].value() for text in given)
        values[override.key_or_group] = list(islice(each, MOST_COMBINATIONS + 1))
    if math.prod(map(len, values.values())) > MOST_COMBINATIONS:
        raise InputError(f"That is more than {MOST_COMBINATIONS:,} combinations.")
    return [dict(zip(values, one, strict=True)) for one in product(*values.values())]


def as_word(key: str, value: Any) -> str:
    """The override that gives `key` exactly this plain value."""
    return f"{key}={_written(value)}"


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_written, value)) + "]"
    if isinstance(value, str):
        return quoted(value)
    return "null" if value is None else repr(value).lower()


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
    key = word if Key.PATH in Marks().of(word) else "key"
    return f"Write {key}=VALUE, with no spaces around the =."
