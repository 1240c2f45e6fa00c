"""`rlrun key=value ...`: one run, a resume or a sweep, and Hydra's own flags."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NoReturn

import yaml

from rlrun.cli.parser import refuse_repeats
from rlrun.config.compose import Loader, is_sweep
from rlrun.config.hydra_internals import get_args_parser
from rlrun.config.overrides import parse, quote_paths
from rlrun.config.printing import print_if_asked
from rlrun.errors import InputError
from rlrun.files import typed_path
from rlrun.run.inherited import Inherited
from rlrun.run.job import Job
from rlrun.secrets import as_config, masked, remember
from rlrun.sweep.record import RECORD, SweepRecord, resumed_sweep


def command(words: list[str], *, own_process: bool = False) -> Path | None:
    """Returns the folder of the results, unless the flags only print."""
    remember(as_config(words))
    flags = _parse_flags(words)
    name, config_dir = _primary_config(flags)
    loader, overrides = Loader(config_dir), quote_paths(flags.overrides, sweep=flags.multirun)
    given = {override.key_or_group: override.value() for override in parse(overrides)}
    if {"hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra.job.chdir"} & set(given):
        raise InputError("rlrun chooses its own folders and stays where it starts. Use run_dir=.")

    resume = None if given.get("resume") is None else typed_path(given["resume"], "resume")
    if resume and os.path.isfile(resume / RECORD):  # noqa: PTH113  (Path.is_file can raise)
        if flags.config_name or flags.config_dir or flags.cfg:
            raise InputError(
                f"A sweep goes on with the command in {resume / RECORD}: drop the flag."
            )
        return _sweep(resumed_sweep(resume, overrides))
    inherited = None
    if not resume and not flags.config_name and (inherited := Inherited.by(given)):
        overrides = [*inherited.overrides, *overrides]
    if resume:
        if flags.multirun or flags.config_name:
            raise InputError("resume= takes its config from the run: drop -m and --config-name.")
        job = Job.resumed(overrides, loader, words)
        if flags.cfg:
            yaml.safe_dump(masked(job.config), sys.stdout, sort_keys=False, allow_unicode=True)
            return None
    elif print_if_asked(loader, flags, name, overrides):
        return None
    elif flags.multirun or is_sweep(config := loader.compose(name, overrides, sweep=False)):
        return _sweep(SweepRecord(name, config_dir and str(Path(config_dir).resolve()), overrides))
    elif swept := [o.input_line for o in parse(overrides) if o.is_sweep_override()]:
        raise InputError(f"{swept[0]} is a sweep: add -m. For a list, write it in [brackets].")
    else:
        job = Job.composed(loader.resolve(config), words)

    with _kept_for_good() if own_process else nullcontext():
        from rlrun.run.launch import launch  # only now is torch worth waiting for

    return launch(job, partial(inherited.code, job) if inherited else None)


@contextmanager
def _kept_for_good() -> Iterator[None]:
    """Searching torch's objects for garbage, as it loads and at exit, is a quarter of start-up."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _sweep(record: SweepRecord) -> Path:
    from rlrun.sweep.sweep import sweep

    return sweep(record)


def _parse_flags(words: list[str]) -> argparse.Namespace:
    parser = get_args_parser()
    parser.prog, parser.error = "rlrun", _refuse  # type: ignore[method-assign]
    refuse_repeats(parser)
    flags = parser.parse_intermixed_args(words)
    if flags.config_path or flags.experimental_rerun:
        raise InputError("Use --config-dir for your own files, and resume= to run again.")
    return flags


def _primary_config(flags: argparse.Namespace) -> tuple[str, str | None]:
    """Its name, and the folder of the user's files. `--config-name FILE` gives both."""
    name, folder = Path("config"), None
    if flags.config_dir is not None:
        folder = typed_path(flags.config_dir, "--config-dir")
    if flags.config_name is not None:
        name = typed_path(flags.config_name, "--config-name")
        if folder is None and name.is_file():
            name, folder = Path(name.name), name.parent
    return str(name).removesuffix(".yaml"), str(folder) if folder else None


def _refuse(message: str) -> NoReturn:
    raise InputError(
        f"{message}. Settings are written key=value, with no dashes; see rlrun --help."
    )
