"""A sweep's `sweep.json`: the command that `resume=` runs again."""

import json
import re
import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pydantic

from rlrun.config import keys
from rlrun.config.overrides import parse, quoted
from rlrun.errors import InputError
from rlrun.files import replacing
from rlrun.run.directory import FORMAT_VERSION, check_format
from rlrun.run.upgrade import upgrade_sweep
from rlrun.secrets import as_config, remember

RECORD = "sweep.json"
_BUILT_IN = ("config", "ppo_search")

# A saved command is data. These words can only choose among rlrun's own files, or set plain values.
_PLAIN = re.compile(r"[+~]*\w[\w.]*(=[\w.,+\-\[\]()*/' ]*)?")
_NAMES_CODE = re.compile(r"^\W*hydra|_target_|wrappers|address|\.\.")
_HARMLESS = re.compile(
    r"hydra/launcher=(basic|joblib|submitit_local|ray)|hydra/sweeper=(basic|optuna)"
    r"|hydra\.(launcher|sweeper)\.n_(jobs|trials)=-?\d+|algo\.expert='?rlrun\.experts:point'?"
)


@dataclass(frozen=True)
class SweepRecord:
    config_name: str
    config_dir: str | None
    overrides: list[str]
    format_version: int = FORMAT_VERSION
    swept: list[str] | None = None  # the keys that name its jobs, in order
    import_path: list[str] = field(default_factory=list)  # where the user's own code is
    whereabouts: dict[str, str] = field(default_factory=dict)  # of the directory where it began

    def write(self, folder: Path) -> None:
        own = [word for word in self.overrides if not re.match(r"\W*(run_dir|trust|code)=", word)]
        places = [str(Path.cwd()), *self.import_path] if self.outside_code() else []
        saved = replace(self, overrides=own, import_path=list(dict.fromkeys(places)))
        with replacing(folder / RECORD) as file:
            file.write(json.dumps(asdict(saved), indent=2) + "\n")

    def check_replaces(self, folder: Path) -> None:
        """Under other names, the jobs that are already there would be trained again."""
        try:
            swept = SweepRecord.read(folder).swept
        except InputError:
            return  # there is none, or it is damaged and this command mends it
        if swept not in (None, self.swept):
            there, here = (", ".join(names or ["no key"]) for names in (swept, self.swept))
            raise InputError(
                f"The jobs in {folder} are named for {there}, and these for {here}. "
                "Vary the same keys in the same order, or choose another run_dir."
            )

    @staticmethod
    def read(folder: Path) -> "SweepRecord":
        try:
            record = pydantic.TypeAdapter(SweepRecord).validate_json((folder / RECORD).read_bytes())
        except (OSError, ValueError):
            raise InputError(
                f"{folder / RECORD} is damaged. Run the sweep's first command again, with "
                f"{shlex.quote(f'run_dir={folder}')}."
            ) from None
        check_format(record.format_version, folder)
        remember(as_config(record.overrides))
        if record.format_version == 1:
            return replace(record, overrides=upgrade_sweep(record.overrides))
        return record

    def outside_code(self) -> list[str]:
        """Whatever could make the sweep import code other than rlrun's own."""
        files = [f"--config-dir {self.config_dir}"] * (self.config_dir is not None)
        files += [f"--config-name {self.config_name}"] * (self.config_name not in _BUILT_IN)
        return files + [
            word
            for word in self.overrides
            if not _HARMLESS.fullmatch(word)
            and not re.match(r"(run_dir|trust)=", word)
            and (not _PLAIN.fullmatch(word) or _NAMES_CODE.search(word))
        ]


def resumed_sweep(folder: Path, words: list[str]) -> SweepRecord:
    """The saved command, with the new `words` in place of those that they replace."""
    record = SweepRecord.read(folder)
    given = {o.key_or_group: o for o in parse(words) if o.key_or_group != "resume"}
    trust = given.pop("trust", None)
    trusted = trust is not None and trust.value() is True
    if (names := record.outside_code()) and not trusted:
        listing = "".join(f"\n  {name!r}" for name in names)
        raise InputError(
            f"{folder} may name code outside rlrun, which resuming it would run:{listing}\n"
            "If you trust it, add trust=true."
        )
    if "run_dir" in given:
        raise InputError("A sweep goes on in its own folder. Leave run_dir= out, or copy it first.")
    rivals = keys.rivals_of(given)
    merged = {o.key_or_group: o for o in parse(record.overrides) if o.key_or_group != "trust"}
    for group in [key for key in given if key.startswith("hydra/")]:
        if group not in merged or merged[group].value() != given[group].value():
            inside = f"{group}.".replace("/", ".")  # another launcher or sweeper has other keys
            merged = {k: o for k, o in merged.items() if not k.replace("/", ".").startswith(inside)}
    for key in [*given, *(rivals & merged.keys())]:
        before, after = (key in side and side[key].is_sweep_override() for side in (merged, given))
        if before != after:
            raise InputError(
                f"The jobs in {folder} are named for the keys that vary, and {key} "
                f"{'is' if before else 'is not'} one. To change that, start a new sweep with -m."
            )
    kept = [str(o.input_line) for key, o in (merged | given).items() if key not in rivals]
    return replace(
        record,
        overrides=[*kept, f"run_dir={quoted(str(folder))}", *["trust=true"] * trusted],
        import_path=record.import_path if trusted else [],
    )
