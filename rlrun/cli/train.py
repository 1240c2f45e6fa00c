"""`rlrun key=value ...`: one run, a resume or a sweep, and Hydra's own flags."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NoReturn

import yaml
from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf

from rlrun.cli.flags import refuse_repeats
from rlrun.cli.job import Job
from rlrun.cli.resume import resumed_job
from rlrun.config.compose import Loader, config_errors, make_hydra, secrets_as_references
from rlrun.config.overrides import as_config, parse, quote_paths
from rlrun.errors import InputError
from rlrun.files import typed_path
from rlrun.secrets import masked, redacted, redacting_errors, remember
from rlrun.sweep.record import RECORD, SweepRecord, resumed_sweep


def train(overrides: Sequence[str]) -> Path:
    """Do what `rlrun` does with these command-line words, and return the folder of the results.

    Raises `InputError` for bad input, `RunError` or the environment's own exception for a failure,
    and `KeyboardInterrupt` once a signal has stopped the run.
    """
    if isinstance(overrides, str):
        raise InputError(f"Give the words as a list: rlrun.train({overrides.split()}).")
    with redacting_errors():
        folder = command(list(map(str, overrides)))
    if folder is None:
        raise InputError("Those flags only print, so nothing was trained.")
    return folder


def command(words: list[str]) -> Path | None:
    parser = get_args_parser()
    parser.prog, parser.error = "rlrun", _refuse  # type: ignore[method-assign]
    refuse_repeats(parser)
    remember(as_config(words))
    flags = parser.parse_intermixed_args(words)
    if flags.config_name is not None:
        flags.config_name = str(typed_path(flags.config_name, "--config-name"))
    if flags.config_dir is not None:
        flags.config_dir = str(typed_path(flags.config_dir, "--config-dir"))
    if flags.config_path or flags.experimental_rerun:
        raise InputError("Use --config-dir for your own files, and resume= to run again.")
    name, config_dir = flags.config_name or "config", flags.config_dir
    if config_dir is None and flags.config_name and Path(name).is_file():
        name, config_dir = Path(name).name, str(Path(name).parent)
    name, hydra = name.removesuffix(".yaml"), make_hydra(config_dir)
    overrides = quote_paths(flags.overrides, sweep=flags.multirun)
    parsed = parse(overrides)
    given = {override.key_or_group: override.value() for override in parsed}
    if {"hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra.job.chdir"} & set(given):
        raise InputError("rlrun chooses its own folders and stays where it starts. Use run_dir=.")

    import_path: list[str] = []
    resume = typed_path(given["resume"], "resume") if given.get("resume") is not None else None
    if resume and os.path.isfile(resume / RECORD):  # noqa: PTH113  (Path.is_file can raise)
        if flags.config_name or flags.config_dir or flags.cfg:
            raise InputError(
                f"A sweep goes on with the command in {resume / RECORD}: drop the flag."
            )
        record = resumed_sweep(resume, overrides)
        name, config_dir, overrides = record.config_name, record.config_dir, record.overrides
        hydra, flags.multirun, resume = make_hydra(config_dir), True, None
        import_path = record.import_path
    assert isinstance(hydra.config_loader, Loader)

    if resume:
        if flags.multirun or flags.config_name:
            raise InputError("resume= takes its config from the run: drop -m and --config-name.")
        job = resumed_job(parsed, hydra.config_loader, words)
        if flags.cfg:
            yaml.safe_dump(masked(job.config), sys.stdout, sort_keys=False, allow_unicode=True)
            return None
    elif _only_prints(hydra, parser, flags, name, overrides):
        return None
    else:
        mode = RunMode.MULTIRUN if flags.multirun else RunMode.RUN
        config = hydra.compose_config(name, overrides, mode, validate_sweep_overrides=False)
        if RunMode.MULTIRUN in (mode, config.hydra.mode):
            from rlrun.sweep.sweep import sweep

            config_dir = config_dir and str(Path(config_dir).resolve())
            record = SweepRecord(name, config_dir, overrides, import_path=import_path)
            return sweep(hydra, record, config)
        if swept := [override.input_line for override in parsed if override.is_sweep_override()]:
            raise InputError(f"{swept[0]} is a sweep: add -m. For a list, write it in [brackets].")
        HydraConfig.instance().set_config(config)
        job = Job.composed(config, words, hydra.config_loader)

    from rlrun.run.launch import launch  # only now is torch worth waiting for

    return launch(job)


def _only_prints(
    hydra: Hydra,
    parser: argparse.ArgumentParser,
    flags: argparse.Namespace,
    name: str,
    overrides: list[str],
) -> bool:
    with config_errors():
        if flags.hydra_help:
            flags.overrides = []  # this help is composed from Hydra's config alone
            hydra.hydra_help(name, parser, flags)
        elif flags.cfg or flags.info:
            _show(hydra, flags, name, overrides)
        elif flags.shell_completion:
            if not overrides:
                raise InputError('For completion, run: eval "$(rlrun -sc install=bash)"')
            hydra.shell_completion(name, overrides)
        else:
            return False
    return True


def _show(hydra: Hydra, flags: argparse.Namespace, name: str, overrides: list[str]) -> None:
    """What Hydra would print, without the secrets."""
    config = OmegaConf.create()
    with suppress(InputError, HydraException):  # Hydra can still list its plugins, or will say why
        config = hydra.compose_config(name, overrides, RunMode.RUN, validate_sweep_overrides=False)
    remember(OmegaConf.to_container(config))
    with secrets_as_references(config), redirect_stdout(io.StringIO()) as printed:
        if flags.cfg:
            hydra.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
        else:
            hydra.show_info(flags.info, name, overrides)
    text = printed.getvalue()
    if flags.cfg:
        content = yaml.safe_load(text)
        if (hidden := masked({flags.package: content})[flags.package]) != content:
            text = yaml.safe_dump(hidden, sort_keys=False, allow_unicode=True)
    print(redacted(text), end="")


def _refuse(message: str) -> NoReturn:
    raise InputError(
        f"{message}. Settings are written key=value, with no dashes; see rlrun --help."
    )
