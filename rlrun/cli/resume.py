"""What may change when a run goes on, and `resume=` itself."""

import logging
from fnmatch import fnmatchcase
from pathlib import Path

from hydra.core.override_parser.types import Override

from rlrun.cli import keys
from rlrun.cli.construct import check
from rlrun.cli.job import Job
from rlrun.cli.keys import GROUPS, Config
from rlrun.cli.loader import Loader
from rlrun.cli.trust import admit
from rlrun.errors import InputError
from rlrun.run.directory import RunDirectory

log = logging.getLogger(__name__)

# The first pattern that matches a key says whether a resume may change it. With none, it may not.
_MAY_CHANGE = {
    "algo._target_": False,
    "baseline._target_": False,
    "*.optimizer": False,
    "*.optimizer_kwargs*": False,
    "sampler.n_envs": False,
    **dict.fromkeys(["algo.buffer_size", "algo.critic_*_sizes", "algo.critic_activation"], False),
    **dict.fromkeys(
        [
            *("n_epochs", "total_steps", "batch_size", "batch_episodes", "threads", "device"),
            *("checkpoint.*", "eval.*", "log.*", "algo.*", "sampler.*", "env.replay_on_resume"),
            *("baseline.lr*", "baseline.update_epochs", "baseline.*minibatch*", "baseline.ridge"),
            *("baseline.max_grad_norm", "baseline.clip_range", "baseline.value_coeff"),
        ],
        True,
    ),
}
_CHANGE_BITS = ("threads", "device", "sampler.n_workers")


def may_change(key: str) -> bool:
    return next((may for pattern, may in _MAY_CHANGE.items() if fnmatchcase(key, pattern)), False)


def fixed_differences(saved: Config, config: Config) -> str:
    """How the two differ in ways that make them different runs; empty if they do not."""
    before, after = keys.flatten(saved), keys.flatten(config)
    changed = [key for key in keys.differences(saved, config) if not may_change(key)]
    changed.sort(key=lambda key: not key.endswith(("_target_", ".id")))
    return "; ".join(
        f"{key} is {before.get(key)} there, not {after.get(key)}" for key in changed[:3]
    )


def announce_changes(saved: Config, config: Config) -> None:
    before, after = keys.flatten(saved), keys.flatten(config)
    changed = keys.differences(saved, config)
    if changed:
        listing = (f"{key} from {before.get(key)} to {after.get(key)}" for key in changed)
        log.info("Changed %s.", ", ".join(listing).replace("None", "null"))
    for key in set(changed).intersection(_CHANGE_BITS):
        log.warning("With another %s, the run goes on, but not with the same bits.", key)
    schedules = [k for k, value in after.items() if k.endswith("_schedule") and value != "constant"]
    if schedules and {"n_epochs", "total_steps"}.intersection(changed):
        log.info("The new budget stretches %s.", " and ".join(schedules))


def resumed_job(overrides: list[Override], loader: Loader, command: list[str]) -> Job:
    """The saved config with the command line applied. It never passes through OmegaConf, so an
    interpolation in it stays text."""
    for override in overrides:
        if override.is_sweep_override() or override.is_delete():
            raise InputError(f"With resume=, {override.input_line} must be a single key=value.")
        loader.check_choice(override)
    given: Config = {override.key_or_group: override.value() for override in overrides}
    run, epoch = RunDirectory.find(Path(str(given.pop("resume"))).expanduser())
    record, config = run.record(), run.config()
    admit(run, config, trusted=check("trust", given.pop("trust", False), bool), remedy="trust=true")
    run_dir = given.pop("run_dir", None)

    choices = dict(record.get("choices", {}))
    for group in [group for group in (*GROUPS, "experiment") if group in given]:
        if (choice := given.pop(group)) == choices.get(group):
            continue
        if group != "sampler":
            raise _refusal(f"{group} is {choices.get(group)} there, not {choice}", run)
        config[group] = loader.defaults_of(group, choice) | {"n_envs": config[group]["n_envs"]}
        choices[group] = choice
    _apply(keys.flatten(given), config)
    if differences := fixed_differences(run.config(), config):
        raise _refusal(differences, run)
    return Job(
        config=config,
        choices=choices,
        command=command,
        import_path=[str(Path.cwd()), *record.get("import_path", [])],
        run_dir=None if run_dir is None else Path(str(run_dir)).expanduser(),
        source=run,
        source_epoch=epoch,
    )


def _apply(given: Config, config: Config) -> None:
    known = keys.flatten(config)
    for key in keys.outdated_by(given, known, "The command line"):
        keys.assign(config, key, None)
    for key, value in given.items():
        if key not in known and not keys.is_open(key):
            raise keys.unknown_key(key, known | dict.fromkeys(["run_dir", "trust"]))
        keys.assign(config, key, value)


def _refusal(differences: str, run: RunDirectory) -> InputError:
    return InputError(
        f"A resume cannot change what the run is: in {run.path}, {differences}. Leave that out, or "
        "start a new run from its networks with init_from=."
    )
