"""One training run as the user asked for it: a composed config, or a saved one with overrides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rlrun.config import keys
from rlrun.config.compose import Composed, Loader
from rlrun.config.keys import ALL_GROUPS, Choices, Config
from rlrun.config.saved import apply_overrides, fixed_differences
from rlrun.config.schema import construct_from_part_of, without_keys_of
from rlrun.config.settings import StartSettings, Version
from rlrun.config.trust import outside_code, refuse_code
from rlrun.errors import InputError
from rlrun.files import typed_path
from rlrun.importer import UserCode
from rlrun.parts import INTERCHANGEABLE_SAMPLERS
from rlrun.run.assets import RunAssets
from rlrun.run.code import RunCode
from rlrun.run.directory import RunDirectory
from rlrun.run.history import code_record, edit_refusal, made_by, marks_of, with_edits
from rlrun.run.upgrade import with_earlier_defaults


@dataclass(frozen=True, kw_only=True)
class Job:
    config: Config  # what config.yaml will hold
    choices: Choices
    command: list[str]
    import_path: list[str]  # where the user's own code is
    run_dir: Path | None
    trusted: bool  # to import the code that saved runs name
    code: Version | None  # which version of the user's files, if the user has said
    own_keys: list[str]  # for `init_from=`: the keys that the user set, and no built-in file
    source: RunDirectory | None = None  # for `resume=`: the run,
    source_epoch: int | None = None  # and the checkpoint, if one was named
    swept: Config | None = None  # in a sweep: the settings that vary there
    label: str = ""  # for its messages, if other jobs share the screen

    @staticmethod
    def composed(
        composed: Composed,
        command: list[str],
        saved_path: Sequence[str] = (),
        folder: Path | None = None,
    ) -> "Job":
        """A sweep gives each job its `folder`, and the import path that it has saved."""
        start = construct_from_part_of(StartSettings, "", composed.config)
        config, choices = without_keys_of(composed.config, StartSettings), composed.choices
        folder = folder or start.run_dir
        if folder and (earlier := with_earlier_defaults(RunDirectory(folder), config, composed)):
            typed, (config, choices) = outside_code(config), earlier
            if not start.trust:
                saved = [name for name in outside_code(config) if name not in typed]
                refuse_code(folder, saved, "trust=true")
        return Job(
            config=config,
            choices=choices,
            command=command,
            import_path=[str(Path.cwd()), *composed.folders, *saved_path],
            run_dir=folder,
            trusted=start.trust,
            code=start.code,
            own_keys=sorted(composed.own_keys()) if config.get("init_from") else [],
        )

    @staticmethod
    def resumed(overrides: list[str], loader: Loader, command: list[str]) -> "Job":
        given, added = loader.values_for_resume(overrides)
        start = construct_from_part_of(StartSettings, "", given)
        run, epoch = RunDirectory.find(typed_path(given["resume"], "resume"))
        older = epoch not in (None, *run.epochs()[-1:])
        record, config = run.record(), with_edits(run, epoch) if older else run.config()
        if not start.trust:
            refuse_code(run.path, outside_code(config), "trust=true")

        made, choices = made_by(run, epoch), dict(record.get("choices", {}))
        edited = fixed_differences(made, config, marks_of(run))
        if config["sampler"]["_target_"] != run.config()["sampler"]["_target_"]:
            names = {target: name for name, target in INTERCHANGEABLE_SAMPLERS.items()}
            choices["sampler"] = names.get(config["sampler"]["_target_"], "custom")
        for group in [group for group in ALL_GROUPS if group in given]:
            if (choice := given.pop(group)) == choices.get(group):
                continue
            if group != "sampler":
                there, here = keys.as_text(choices.get(group)), keys.as_text(choice)
                raise _refusal(f"{group} is {there} there, not {here}", run)
            defaults = loader.defaults_of(group, choice)
            shared = {key: value for key, value in config[group].items() if key in defaults}
            config[group] = defaults | shared | {"_target_": defaults["_target_"]}
            choices[group] = choice
        apply_overrides(config, keys.flatten(without_keys_of(given, StartSettings)), added)
        if differences := fixed_differences(made, config, marks_of(run)):
            raise (edit_refusal if differences == edited else _refusal)(differences, run)
        return Job(
            config=config,
            choices=choices,
            command=command,
            import_path=[str(Path.cwd())],
            run_dir=start.run_dir,
            trusted=start.trust,
            code=start.code,
            own_keys=record.get("own_keys", []),
            source=run,
            source_epoch=epoch,
        )

    def assets(self, run: RunDirectory | None) -> RunAssets:
        """Of the `run` that this job continues, if it does."""
        return RunAssets(run, self.trusted, import_path=self.import_path, code=self.code)

    def epoch_in(self, run: RunDirectory) -> int | None:
        """The checkpoint to go on from, if one was named. A fork that exists has its own."""
        return self.source_epoch if self.source and self.source.path.samefile(run.path) else None

    def open_code(self, run: RunDirectory | None) -> RunCode:
        """The user's code, for a job that continues `run`, if it does."""
        if run is None:
            return RunCode(UserCode(import_path=self.import_path * bool(outside_code(self.config))))
        epoch = self.epoch_in(run)
        record = code_record(run, None if [epoch] == run.epochs()[-1:] else epoch)
        return self.open_code_in(run.path, record)

    def open_code_in(self, owner: Path, record: Config) -> RunCode:
        """The code that a run or a sweep has saved."""
        names_code = bool(outside_code(self.config))
        return RunCode.open(
            owner,
            record,
            self.code,
            trusted=self.trusted,
            names_code=names_code,
            import_path=self.import_path * names_code,
        )


def _refusal(differences: str, run: RunDirectory) -> InputError:
    return InputError(
        f"A resume cannot change what the run is: in {run.path}, {differences}. Leave that out, or "
        "start a new run from its networks with init_from=."
    )
