"""One training run, as the user asked for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rlrun.cli.earlier import with_earlier_defaults
from rlrun.cli.overlay import give_way
from rlrun.config.compose import BEGIN_WITH_DEFAULTS, Loader, resolved
from rlrun.config.keys import GROUPS, OPTIONAL_GROUPS, Choices, Config
from rlrun.config.schema import check
from rlrun.config.trust import outside_code, refuse
from rlrun.errors import InputError
from rlrun.files import typed_path
from rlrun.importer import UserCode
from rlrun.run.assets import RunAssets
from rlrun.run.code import RunCode, Version
from rlrun.run.directory import RunDirectory
from rlrun.run.history import code_record


@dataclass(frozen=True, kw_only=True)
class Job:
    config: Config  # what config.yaml will hold
    choices: Choices
    command: list[str]
    import_path: list[str]  # where the user's own code is
    run_dir: Path | None
    trusted: bool  # to import the code that saved runs name
    code: Version | None = None  # which version of the user's files, if the user has said
    source: RunDirectory | None = None  # for `resume=`: the run,
    source_epoch: int | None = None  # and the checkpoint, if one was named
    swept: Config | None = None  # in a sweep: the settings that vary there
    label: str = ""  # for its messages, if other jobs share the screen

    def copies(self, run: RunDirectory | None) -> RunAssets:
        """Of the `run` that this job continues, if it does."""
        return RunAssets(run, self.trusted, import_path=self.import_path, code=self.code)

    def epoch_in(self, run: RunDirectory) -> int | None:
        """The checkpoint to go on from, if one was named. A fork that exists has its own."""
        return self.source_epoch if self.source and self.source.path.samefile(run.path) else None

    def open_code(self, run: RunDirectory | None) -> RunCode:
        """The user's code, for a job that continues `run`, if it does."""
        names_code = bool(outside_code(self.config))
        import_path = self.import_path * names_code
        if run is None:
            return RunCode(UserCode(import_path=import_path))
        epoch = self.epoch_in(run)
        return RunCode.open(
            run.path,
            code_record(run, None if [epoch] == run.epochs()[-1:] else epoch),
            self.code,
            trusted=self.trusted,
            names_code=names_code,
            import_path=import_path,
        )

    @staticmethod
    def composed(
        config: DictConfig,
        command: list[str],
        loader: Loader,
        saved_path: Sequence[str] = (),
        folder: Path | None = None,
    ) -> "Job":
        """From a config that Hydra has composed and made current. `folder` beats its `run_dir`."""
        plain, runtime = resolved(config), HydraConfig.get().runtime
        if missing := [group for group in GROUPS if not isinstance(plain.get(group), dict)]:
            raise InputError(f"The config has no {missing[0]} group. {BEGIN_WITH_DEFAULTS}")
        if plain.pop("resume", None) is not None:
            raise InputError("Give resume= on the command line, not in a YAML file.")
        trusted = check("trust", plain.pop("trust", False), bool)
        code = check("code", plain.pop("code", None), Version | None)
        if plain.get("init_from") is not None:
            typed_path(plain["init_from"], "init_from")
        typed = outside_code(plain)
        if (run_dir := plain.pop("run_dir", None)) is not None:
            folder = folder or typed_path(run_dir, "run_dir")
        choices = {
            group: str(runtime.choices[group])
            for group in (*GROUPS, *OPTIONAL_GROUPS)
            if loader.repository.config_exists(f"{group}/{runtime.choices.get(group)}")
        }
        give_way(plain, choices, loader, folder)
        if folder:
            plain, choices = with_earlier_defaults(RunDirectory(folder), plain, choices, loader)
        # With those two steps, a saved config may have had its say.
        if not trusted and (saved := [name for name in outside_code(plain) if name not in typed]):
            refuse(RunDirectory(folder or Path(plain["init_from"])), saved, "trust=true")
        folders = [source.path for source in runtime.config_sources if source.schema == "file"]
        return Job(
            config=plain,
            choices=choices,
            command=command,
            import_path=[str(Path.cwd()), *folders, *saved_path],
            run_dir=folder,
            trusted=trusted,
            code=code,
        )
