"""Writes docs/reference.md: every config key, with its default and the comment beside it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import yaml

from rlrun.config.meanings import Marks

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "configs"
PAGE = ROOT / "docs/reference.md"
MINIBATCHES = ("algo.minibatch_size", "algo.n_minibatches")  # setting one clears the other
OF_THE_COMMAND = ("run_dir", "resume", "trust", "code")  # given anew each time, and never saved

INTRODUCTION = """\
<!-- Written by scripts/reference from the files in configs/. Edit those, and run it again. -->

# Reference

This page lists every config key, with its default. Set one on the command line by its full name,
as in `algo.lr=1e-4`. [Configuration](configuration.md) explains the syntax, and the order in which
files apply.

- An algorithm, an environment, a tuned overlay or a recipe may change a default. Add `--cfg job` to
  a command to print the values that it would use.
- The Resume column says whether a [resume](checkpoints.md#overrides-on-a-resume) may change
  the key.
- A default of `???` means that you must give the key.
- Each part also has a `_target_`, which names its class. See [extending](extending.md).

[Run](#run) · [Environments](#environments) · [Algorithms](#algorithms) · [Policies](#policies) ·
[Baselines](#baselines) · [Samplers](#samplers) · [Tuned overlays](#tuned-overlays) ·
[Recipes](#recipes) · [Search](#search)"""


@dataclass(frozen=True)
class Entry:
    """One `key: value  # comment` line of a file."""

    key: str
    value: str  # as it is written
    comment: str
    file: str


@dataclass(frozen=True)
class File:
    name: str  # such as algo/ppo
    summary: str  # its first comment
    entries: list[Entry]  # those of the files that it includes, and then its own
    selects: dict[str, str]  # the choices that it makes in other groups

    @property
    def choice(self) -> str:
        return self.name.replace("/", "=")

    def link(self, text: str) -> str:
        return f"[`{text}`](../configs/{self.name}.yaml)"


@cache
def read(name: str, package: str | None = None) -> File:
    text = (CONFIGS / f"{name}.yaml").read_text()
    lines, group = text.splitlines(), name.rpartition("/")[0]
    if package is None:
        package = "_global_" if "@package _global_" in lines[0] or not group else group
    first = next(line for line in lines if "@package" not in line)
    entries, selects = [], {}
    for item in (yaml.safe_load(text) or {}).get("defaults", []) if group else []:
        if isinstance(item, dict):
            selects |= {key.removeprefix("override /"): item[key] or "null" for key in item}
        elif item != "_self_":
            included, _, into = item.partition("@")
            if included.endswith("/plain"):  # which has a row of its own
                selects["on top of tuned"] = included.removeprefix("/tuned/")
                continue
            parent = read(f"{group}/{included}", into or None)
            entries += parent.entries
            selects = parent.selects | selects
    if selects.pop("_for_baseline", None):  # settings that come with the baseline chosen here
        entries += read(f"_for_baseline/{selects['baseline']}").entries
    prefix = "" if package == "_global_" else f"{package}."
    for key, node in leaves(yaml.compose(text), prefix):
        value = text[node.start_mark.index : node.end_mark.index].strip()
        if isinstance(node, yaml.SequenceNode) and not node.flow_style:
            value, comment = written(yaml.safe_load(yaml.serialize(node))), ""
        else:
            comment = lines[node.end_mark.line][node.end_mark.column :].strip("# ")
        entries.append(Entry(key, " ".join(value.split()), comment, name))
    return File(name, first.removeprefix("# ") if first.startswith("#") else "", entries, selects)


def leaves(mapping: yaml.Node | None, prefix: str) -> Iterator[tuple[str, yaml.Node]]:
    for key, node in mapping.value if mapping else []:
        if isinstance(node, yaml.MappingNode) and not node.flow_style:
            yield from leaves(node, f"{prefix}{key.value}.")
        elif key.value not in ("defaults", "_target_"):
            yield prefix + key.value, node


def written(value: object) -> str:
    text = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=10_000)
    return text.removesuffix("...\n").strip()


def choices(group: str) -> list[File]:
    paths = sorted((CONFIGS / group).rglob("*.yaml"))
    names = [path.relative_to(CONFIGS).with_suffix("").as_posix() for path in paths]
    return [read(name) for name in names if "/_" not in name]


def definitions(file: File) -> dict[str, Entry]:
    """Where each key of the file's own group first appears. That line's comment describes it."""
    group, shared = file.name.partition("/")[0], {entry.key for entry in read("config").entries}
    found: dict[str, Entry] = {}
    for entry in file.entries:
        if entry.key.startswith(f"{group}.") and entry.key not in shared:
            found.setdefault(entry.key, entry)
    return found


def table(columns: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(columns)} |", "|---" * len(columns) + "|", *lines])


def key_table(entries: Iterable[Entry]) -> str:
    rows = []
    for entry in entries:
        if not entry.comment:
            raise ValueError(f"configs/{entry.file}.yaml: give {entry.key} a comment on its line.")
        resume = "yes" if entry.key in OF_THE_COMMAND or Marks().may_change(entry.key) else "no"
        rows.append([f"`{entry.key}`", f"`{entry.value}`", resume, entry.comment])
    return table(["Key", "Default", "Resume", "Meaning"], rows)


def settings(file: File, leave_out: Iterable[Entry] = ()) -> str:
    """What a file sets, as overrides."""
    values = {entry.key: entry.value for entry in file.entries if entry not in leave_out}
    return ", ".join(f"`{key}={value}`" for key, value in (file.selects | values).items())


def overlay_command(file: File) -> str:
    _, algo, env = file.name.split("/")
    return f"algo={algo} " + (f"tuned={algo}/plain" if env == "plain" else f"env={env}")


def algorithm(file: File) -> Iterator[str]:
    """With every key, since algorithms share keys and differ in their defaults."""
    yield f"### `{file.choice}`"
    yield f"{file.summary} See {file.link(f'{file.name}.yaml')}."
    if others := settings(file, [e for e in file.entries if e.key.startswith("algo.")]):
        yield f"It also sets {others}."
    if defaults := algorithm_defaults(file):
        yield key_table(replace(e, value=defaults[key]) for key, e in definitions(file).items())


def algorithm_defaults(file: File) -> dict[str, str]:
    values = {}
    for entry in file.entries:
        if entry.key in MINIBATCHES and entry.value != "null":
            values |= dict.fromkeys(MINIBATCHES, "null")
        values[entry.key] = entry.value
    return {key: values[key] for key in definitions(file)}


def group(name: str) -> Iterator[str]:
    """Its choices, and then the keys of each choice that brings new ones."""
    rows, sections = [], []
    for file in choices(name):
        defined = definitions(file).values()
        sources = [read(source).choice for source in dict.fromkeys(e.file for e in defined)]
        links = ", ".join(f"[`{each}`](#{each.replace('=', '')})" for each in sources)
        rows.append([file.link(file.choice), file.summary, settings(file, defined), links])
        if own := [entry for entry in defined if entry.file == file.name]:
            sections += [f"### `{file.choice}`", key_table(own)]
    columns = ["Choice", "What it is", "Sets", "Has the keys of"]
    used = [index for index in range(len(columns)) if any(row[index] for row in rows)]
    yield table([columns[i] for i in used], [[row[i] for i in used] for row in rows])
    yield from sections


def sections() -> Iterator[str]:
    shared = read("config").entries
    yield INTRODUCTION
    yield "## Run"
    yield "Every run has these keys."
    yield key_table(entry for entry in shared if not entry.key.startswith(("env.", "hydra.")))
    yield "## Environments"
    yield "Every environment has these keys. See [environments](environments.md)."
    yield key_table(entry for entry in shared if entry.key.startswith("env."))
    yield "`env=` chooses one of these. Some have further keys."
    yield from group("env")
    yield "## Algorithms"
    yield "The default is `algo=ppo`. [Algorithms](algorithms.md) says which to pick."
    names = [file.name.removeprefix("algo/") for file in choices("algo")]
    yield " · ".join(f"[`{name}`](#algo{name})" for name in names)
    for file in choices("algo"):
        yield from algorithm(file)
    yield "## Policies"
    yield "The default is `policy=mlp`. See [policies](policies.md#networks)."
    yield from group("policy")
    yield "## Baselines"
    yield (
        "A baseline is a value function. The default is `baseline=linear_feature`, unless the "
        "algorithm\nor the environment sets another. See [baselines](policies.md#baselines)."
    )
    yield from group("baseline")
    yield "## Samplers"
    yield "The default is `sampler=local`. See [scaling](scaling.md)."
    yield from group("sampler")
    yield "## Tuned overlays"
    yield "An overlay applies whenever its algorithm runs on its environment, unless `tuned=null`."
    rows = [[file.link(overlay_command(file)), settings(file)] for file in choices("tuned")]
    yield table(["For", "Sets"], rows)
    yield "## Recipes"
    yield "A recipe is a whole named experiment."
    rows = [[one.link(one.choice), one.summary, settings(one)] for one in choices("experiment")]
    yield table(["Recipe", "What it is", "Sets"], rows)
    search = read("ppo_search")
    yield "## Search"
    yield (
        f"{search.link('--config-name ppo_search')} starts an "
        f"[Optuna search](sweeps.md#searching-with-optuna). It sets {settings(search)}."
    )


def page() -> str:
    return "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
