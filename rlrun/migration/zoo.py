"""An entry of one of RL Zoo's YAML files, as a recipe. Its Python is read, and never run."""

import ast
import re
from pathlib import Path
from typing import Any

import yaml

from rlrun.config import keys
from rlrun.config.keys import Config
from rlrun.errors import InputError, suggest
from rlrun.migration.settings import ALGORITHMS, Translation, translate

LARGEST = 1_000_000  # bytes
_AS_PYTHON = ("policy_kwargs", "replay_buffer_kwargs", "normalize")


def algorithm_of(file: Path, chosen: object) -> str:
    algo = str(chosen or file.stem.lower().replace("qrdqn", "qr_dqn"))
    if algo not in ALGORITHMS:
        raise InputError(f"Add algo=NAME to say what {file} is for: {', '.join(ALGORITHMS)}.")
    return algo


def read_entry(file: Path, algo: str, env_id: str, name: str | None) -> tuple[str, Translation]:
    """With the entry's name. Without `name`, it is the one for the environment, in any version."""
    try:
        if file.stat().st_size > LARGEST:
            raise InputError(f"{file} is over {LARGEST:,} bytes, which is too large for settings.")
        content = yaml.safe_load(file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not plain YAML: {error}") from None
    pairs = content.items() if isinstance(content, dict) else ()
    entries = {str(key): entry for key, entry in pairs if isinstance(entry, dict)}
    alike = [key for key in entries if _unversioned(key) == _unversioned(env_id)]
    wanted = [name] if name else [env_id, *alike, "atari" * env_id.startswith("ALE/"), "default"]
    if (found := next((key for key in wanted if key in entries), None)) is None:
        hint = suggest(name or env_id, entries, "--entry ")
        raise InputError(f"{file} has no entry for {name or env_id}. {hint}")
    entry = {str(key): _understood(key, value) for key, value in entries[found].items()}
    return found, translate(algo, entry)


def _unversioned(env_id: str) -> str:
    return re.sub(r"^.*[:/]|-v\d+$", "", env_id)


def _understood(key: str, value: Any) -> Any:
    if key not in _AS_PYTHON or not isinstance(value, str):
        return value
    try:
        return _data(ast.parse(value.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(f"{key} must be a dict of plain values, and is {value[:200]!r}.") from None


def _data(node: ast.expr) -> Any:
    """Literals, and `dict(...)`. Any other code stays text, as `nn.ReLU` does."""
    match node:
        case ast.Call(ast.Name("dict"), [], keywords):
            return {str(keyword.arg): _data(keyword.value) for keyword in keywords}
        case ast.Dict(names, values):
            return {_data(n): _data(x) for n, x in zip(names, values, strict=True) if n}
        case ast.List(items) | ast.Tuple(items):
            return list(map(_data, items))
    try:
        return ast.literal_eval(node)
    except ValueError:
        return ast.unparse(node)


def as_recipe(title: str, choices: Config, values: Config, notes: list[str], out: Path) -> bytes:
    """In a folder named `experiment` it is a choice of that group, and elsewhere a whole config."""
    chosen: list[Any] = [{f"override /{group}": name} for group, name in choices.items()]
    defaults = chosen if is_experiment(out) else ["config", "_self_", *chosen]
    comments = [title, *["Not carried over:"] * bool(notes), *(f"  {note}" for note in notes)]
    text = "".join(f"# {ascii(line)[1:-1]}\n" for line in comments)
    return (
        text + yaml.safe_dump({"defaults": defaults} | keys.nest(values), sort_keys=False)
    ).encode()


def is_experiment(out: Path) -> bool:
    return out.resolve().parent.name == "experiment"
