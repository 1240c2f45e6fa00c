"""What may change when a run goes on, and `resume=` itself."""

import logging
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.types import Override
from omegaconf import OmegaConf

from rlrun.cli.job import Job
from rlrun.config import keys
from rlrun.config.compose import Loader, resolved
from rlrun.config.keys import GROUPS, OPTIONAL_GROUPS, Config
from rlrun.config.overrides import turns_off
from rlrun.config.schema import check
from rlrun.config.trust import admit
from rlrun.errors import InputError
from rlrun.files import typed_path
from rlrun.parts import INTERCHANGEABLE_SAMPLERS
from rlrun.run.code import Version
from rlrun.run.directory import RunDirectory
from rlrun.run.history import edited_keys, made_by, origin_of, with_edits
from rlrun.secrets import remember

if TYPE_CHECKING:  # it imports torch
    from rlrun.run.checkpoints import Checkpoint

log = logging.getLogger(__name__)

_MAY_CHANGE = [
    *("n_epochs", "total_steps", "batch_size", "batch_episodes", "threads", "device"),
    *("checkpoint.*", "eval.*", "log.*", "algo.*", "sampler.*", "env.replay_on_resume"),
    *("stop.*", "plot", "objective", "fused"),
    *("baseline.lr*", "baseline.update_epochs", "baseline.*minibatch*", "baseline.ridge"),
    *("baseline.max_grad_norm", "baseline.clip_range", "baseline.value_coeff"),
]
# Except these, on which the saved state depends.
_FIXED = [
    *("*._target_", "*.optimizer", "*.optimizer_kwargs*", "sampler.n_envs"),
    *("algo.buffer_size", "algo.critic_*_sizes", "algo.critic_activation", "algo.cell*"),
    *("algo.expert*", "algo.discriminator_hidden_sizes", "algo.discriminator_activation"),
]
# A policy can also be played under other conditions than it learned in.
_CONDITIONS = ("env.kwargs", "env.max_episode_length")
_CHANGE_BITS = ("threads", "device", "fused", "sampler._target_", "sampler.n_workers")


def _may_change(key: str) -> bool:
    def among(patterns: list[str]) -> bool:
        return any(fnmatchcase(key, pattern) for pattern in patterns)

    return among(_MAY_CHANGE) and not among(_FIXED)


def fixed_differences(saved: Config, config: Config, free: tuple[str, ...] = ()) -> str:
    """How the two differ in ways that make them different runs; empty if they do not."""
    changes = keys.differences(saved, config)
    fixed = [key for key in changes if not (_may_change(key) or key.startswith(free))]
    if "sampler._target_" in fixed and all(
        name in INTERCHANGEABLE_SAMPLERS.values() for name in changes["sampler._target_"]
    ):
        fixed.remove("sampler._target_")
    fixed.sort(key=lambda key: not key.endswith(("_target_", ".id")))
    return _first_few(fixed, changes)


def learning_differences(saved: Config, config: Config) -> str:
    """The changes that a sweep cannot pass over in a finished job; empty if there are none."""
    changes = keys.differences(saved, config)
    own = [key for key in changes if key.startswith(("algo.", "baseline.", "batch_"))]
    return _first_few(own, changes)


def _first_few(names: list[str], changes: dict[str, tuple[str, str]]) -> str:
    return "; ".join("{} is {} there, not {}".format(key, *changes[key]) for key in names[:3])


def holds_another_run(run: RunDirectory, differences: str) -> InputError:
    return InputError(f"{run.path} holds another run: {differences}. Choose another run_dir.")


def config_for_acting(run: RunDirectory, epoch: int | None) -> Config:
    """The config that made a checkpoint, with the edits to config.yaml that its policy allows."""
    made, config = made_by(run, epoch), with_edits(run, epoch)
    if differences := fixed_differences(made, config, _CONDITIONS):
        raise _edit_refusal(differences, run)
    if changes := keys.differences(made, config):
        log.warning("%s has been edited: %s.", run.path / "config.yaml", _listing(changes))
    return config


def check_edits_stay(run: RunDirectory, config: Config) -> None:
    """For a command that composes a whole config, and so would write over config.yaml."""
    changes = keys.differences(run.config(), config)
    if undone := _first_few(sorted(edited_keys(run) & changes.keys()), changes):
        raise InputError(
            f"{run.path / 'config.yaml'} has been edited, and this command says otherwise: "
            f"{undone}. To take the edit, use resume=. Or else undo it."
        )


def check_n_envs(run: RunDirectory, checkpoint: "Checkpoint", config: Config) -> None:
    """A checkpoint from before 0.3.0 holds no config, but its environments can be counted."""
    if origin_of(run, checkpoint.epoch) is None:
        saved, wanted = checkpoint.read("sampler").get("envs"), config["sampler"].get("n_envs")
        if saved and wanted not in (None, len(saved)):
            raise _edit_refusal(f"sampler.n_envs is {len(saved)} there, not {wanted}", run)


def _edit_refusal(differences: str, run: RunDirectory) -> InputError:
    return InputError(
        f"An edit to {run.path / 'config.yaml'} cannot change what the run is: in its checkpoint, "
        f"{differences}. Undo that, or start a new run from its networks with init_from=."
    )


def _listing(changes: dict[str, tuple[str, str]]) -> str:
    return ", ".join(f"{key} from {old} to {new}" for key, (old, new) in changes.items())


def announce_skipping(run: RunDirectory, config: Config) -> None:
    changes = keys.differences(run.config(), config)
    kept = ", ".join(f"{key}={old}" for key, (old, _) in changes.items() if old != "unset")
    log.info("Skipping %s, which has finished.%s", run.path, kept and f" It keeps {kept}.")


def announce_changes(saved: Config, config: Config) -> None:
    if changes := keys.differences(saved, config):
        log.info("Changed %s.", _listing(changes))
    if moved := [key.removesuffix("._target_") for key in _CHANGE_BITS if key in changes]:
        log.warning("With another %s, the run goes on, but maybe not with the same bits.", moved[0])
    schedules = [
        key
        for key, value in keys.flatten(config).items()
        if key.endswith("_schedule") and value != "constant"
    ]
    if schedules and {"n_epochs", "total_steps"}.intersection(changes):
        log.info("The new budget stretches %s.", " and ".join(schedules))


def resumed_job(overrides: list[Override], loader: Loader, command: list[str]) -> Job:
    """The saved config with the command line applied. It never passes through OmegaConf, so an
    interpolation in it stays text."""
    for override in overrides:
        if override.is_sweep_override() or (override.is_delete() and not turns_off(override)):
            raise InputError(f"With resume=, {override.input_line} must be a single key=value.")
        loader.check_choice(override)
    given: Config = {override.key_or_group: override.value() for override in overrides}
    remember(given)
    given |= {key: _from_variables(key, v) for key, v in given.items() if "${oc.env:" in str(v)}
    run, epoch = RunDirectory.find(typed_path(given.pop("resume"), "resume"))
    older = epoch not in (None, *run.epochs()[-1:])
    record, config = run.record(), with_edits(run, epoch) if older else run.config()
    code = check("code", given.pop("code", None), Version | None)
    trusted = check("trust", given.pop("trust", False), bool)
    admit(run, config, trusted=trusted, remedy="trust=true")
    run_dir = given.pop("run_dir", None)

    made, choices = made_by(run, epoch), dict(record.get("choices", {}))
    edited = fixed_differences(made, config)
    if older and config["sampler"]["_target_"] != run.config()["sampler"]["_target_"]:
        names = {target: name for name, target in INTERCHANGEABLE_SAMPLERS.items()}
        choices["sampler"] = names.get(config["sampler"]["_target_"], "custom")
    for group in [group for group in (*GROUPS, *OPTIONAL_GROUPS) if group in given]:
        if (choice := given.pop(group)) == choices.get(group):
            continue
        if group != "sampler":
            there, here = keys.as_text(choices.get(group)), keys.as_text(choice)
            raise _refusal(f"{group} is {there} there, not {here}", run)
        defaults = loader.defaults_of(group, choice)
        shared = {key: value for key, value in config[group].items() if key in defaults}
        config[group] = defaults | shared | {"_target_": defaults["_target_"]}
        choices[group] = choice
    added = [o.key_or_group for o in overrides if o.is_add() or o.is_force_add()]
    _apply(keys.flatten(given), config, added)
    if differences := fixed_differences(made, config):
        raise (_edit_refusal if differences == edited else _refusal)(differences, run)
    return Job(
        config=config,
        choices=choices,
        command=command,
        import_path=[str(Path.cwd())],
        run_dir=None if run_dir is None else typed_path(run_dir, "run_dir"),
        trusted=trusted,
        code=code,
        source=run,
        source_epoch=epoch,
    )


def _from_variables(key: str, value: Any) -> Any:
    """A value that the user has typed now, and that reads the environment."""
    return resolved(OmegaConf.create({key: value}))[key]


def _apply(given: Config, config: Config, added: list[str]) -> None:
    known = keys.flatten(config)
    for key in keys.outdated_by(given, known, "The command line"):
        keys.assign(config, key, None)
    for key, value in given.items():
        if key not in known and key not in added and not keys.is_open(key):
            raise keys.unknown_key(key, [*known, "run_dir", "trust", "code"])
        keys.assign(config, key, value)


def _refusal(differences: str, run: RunDirectory) -> InputError:
    return InputError(
        f"A resume cannot change what the run is: in {run.path}, {differences}. Leave that out, or "
        "start a new run from its networks with init_from=."
    )
