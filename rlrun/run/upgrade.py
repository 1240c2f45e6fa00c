"""All that is done so that runs stored by earlier releases open, and go on as they began.

Format 1 is that of 0.1.0 and 0.2.0. Nothing here is ever removed.
"""

import copy
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import rlrun
from rlrun.config import keys
from rlrun.config.keys import Choices, Config
from rlrun.config.meanings import is_built_in, parameters_of
from rlrun.config.schema import build
from rlrun.errors import InputError

if TYPE_CHECKING:  # these read their files through this module
    from rlrun.config.compose import Composed
    from rlrun.envs.factory import EnvFactory
    from rlrun.envs.spaces import Spaces
    from rlrun.run.checkpoints import Checkpoint
    from rlrun.run.directory import RunDirectory


class Added(NamedTuple):
    """A key that earlier releases did not save."""

    key: str  # dotted
    value: Any  # the one that behaves as those releases did, whatever the default is now
    beside: str | None = None  # in a checkpoint, an older key; a user's own state may have neither
    replaces: Any = None  # a saved value that now means something else


# Each new key of the config gets a line, at the end. A run records how many there were.
ADDED = [
    Added("fused", True),  # which changes only the rounding
    Added("algo.max_kl_step_schedule", "constant"),
    Added("fused", "auto", replaces=True),
    Added("env.critic_keys", None),
    Added("env.global_state", False),
    Added("log.info_sums", False),
    Added("policy.layer_norm", False),
    Added("policy.batch_norm", False),
    Added("baseline.layer_norm", False),
    Added("algo.discriminator_layer_norm", False),
    Added("algo.critic_layer_norm", False),
    Added("algo.n_critics", 2),
    Added("algo.replay", "uniform"),
    Added("algo.priority_exponent", 0.5),
    Added("algo.priority_floor", 1e-6),
    Added("algo.importance_exponent", 0.4),
    Added("algo.her_ratio", 4.0),
    Added("eval.every_steps", None),
    Added("eval.best_by", "return_mean"),
    Added("log.trackers", []),
    Added("log.project", "rlrun"),
    Added("stop.metric", None),
    Added("stop.above", None),
    Added("stop.below", None),
    Added("callbacks", []),
    Added("algo.random_repeat", 1.0),
    Added("algo.kl_backoff", False),
    Added("baseline.warmup_epochs", 0),
]
# And so does each new key of a checkpoint, under the name of its file.
ADDED_STATE = [
    Added("algorithm.outliers", [], beside="rng"),
    Added("algorithm.steps_seen", None, beside="rng"),
    Added("sampler.generators", [], beside="envs"),
    Added("journal.lost_until", 0),
    Added("journal.tally.longest", 0),
    Added("journal.tally.unended", (0.0, 0)),
    Added("loop.eager", {}),
    Added("journal.tally.info_episodes", None),
    Added("loop.callbacks", {}),
]


def upgrade_config(config: Config, known: int) -> None:
    """`known` is the length that `ADDED` had when the config was saved."""
    for added in ADDED[known:]:
        group = added.key.partition(".")[0]
        if group not in keys.GROUPS or (
            is_built_in(config[group].get("_target_")) and added.key in parameters_of(config, group)
        ):
            _add(config, added)


def build_upgraded(group: str, section: Config, offered: dict[str, Any]) -> Any:
    """A user's part is not imported as its config is read, so it gets its base's new keys here."""
    own = not is_built_in(section.get("_target_"))
    return build(group, section, offered | {added.key: added.value for added in ADDED if own})


def upgrade_state(name: str, state: dict[str, Any]) -> None:
    for added in ADDED_STATE:
        if keys.is_under(added.key, name):
            _add({name: state}, added)


def _add(section: dict[str, Any], added: Added) -> None:
    *parents, name = added.key.split(".")
    for parent in parents:
        section = section.setdefault(parent, {})
    if added.replaces is not None and section.get(name) == added.replaces:
        del section[name]
    if added.beside is None or added.beside in section:
        section.setdefault(name, copy.deepcopy(added.value))


def upgrade_record(record: dict[str, Any]) -> None:
    if record["format_version"] == 1:
        record.setdefault("first_release", record.get("versions", {}).get("rlrun", "0.1.0"))
        record.setdefault("environment", {"adapts": False})  # it sees it as it always has


def upgrade_sweep(overrides: list[str]) -> list[str]:
    """In format 1, these overrides implied another."""
    given = dict(word.lstrip("+").partition("=")[::2] for word in overrides)
    implied = {}
    if "baseline.ridge" in given:
        implied["baseline"] = "linear_feature"
    if given.get("algo.entropy_method") == "none":
        implied["algo.entropy_coeff"] = "0"
    return overrides + [f"{key}={value}" for key, value in implied.items() if key not in given]


def began_in_format_1(record: Config) -> bool:
    return record.get("first_release") in (None, "0.1.0", "0.2.0")


def changes_in_commands(record: Config, config: Config) -> Iterator[Config]:
    """The history of a run of format 1. It kept only its commands, with no epochs or defaults."""
    if began_in_format_1(record) and (resumes := record.get("resumed_by")):
        recorded = {key for entry in record.get("history") or [] for key in entry["changes"]}
        given = _overrides(record.get("command", ""), config)
        for command in resumes:
            new = {k: v for k, v in _overrides(command, config).items() if k not in recorded}
            yield {"epoch": None, "changes": {k: (given.get(k, "default"), new[k]) for k in new}}
            given |= new


def _overrides(command: str, config: Config) -> Config:
    """The values that a command gave to keys of `config`, without its choices of groups."""
    from rlrun.config.overrides import parse  # only now is Hydra worth waiting for

    given = {}
    for word in shlex.split(command):
        with suppress(InputError):  # the program's name, a flag, or a path
            (override,) = parse([word])
            given[override.key_or_group] = override.value()
    values = {key: value for key, value in keys.flatten(given).items() if key not in keys.GROUPS}
    return {key: value for key, value in values.items() if key.partition(".")[0] in config}


def seed_in(log: bytes) -> int | None:
    """Format 1 kept no config beside config.yaml, which may be edited. Its log names the seed."""
    seeds = re.findall(rb"Training .*, with seed (\d+)\.\n", log)
    return int(seeds[-1]) if seeds else None


def n_envs_in(checkpoint: "Checkpoint") -> int:
    """And the environments in its checkpoints can be counted."""
    return len(checkpoint.read("sampler").get("envs", ()))


def hides_its_masks(checkpoint: "Checkpoint", env: "EnvFactory", spaces: "Spaces") -> bool:
    """A run of format 1 may have had masks from its steps alone. Only its rows' size tells."""
    if env.profile.adapts or env.profile.masks != "none" or not spaces.action.categories:
        return False
    saved = () if checkpoint.damage(["sampler"]) else checkpoint.read("sampler").get("envs", ())
    return any(len(each["observation"]) > spaces.observation.size for each in saved)


def with_earlier_defaults(
    run: "RunDirectory", config: Config, composed: "Composed"
) -> tuple[Config, Choices] | None:
    """For a command that is given again, under a release whose defaults and overlays are others.

    If another release began `run`, it keeps each value that its user has never set.
    """
    record = None
    with suppress(InputError):  # there is no run, or a damaged one that the launch will report
        saved, record = run.config(), run.record()
    if not record or record.get("first_release") == rlrun.__version__:
        return None

    commands = [record.get("command", ""), *record.get("resumed_by", [])]
    words = [word for command in commands for word in shlex.split(command)]
    own = composed.own_keys() | {word.lstrip("+~").partition("=")[0] for word in words}
    earlier, choices = record.get("choices", {}), composed.choices
    chosen_by_user = (earlier | choices).keys() - ({"baseline", "tuned"} - own)
    if any(earlier.get(group) != choices.get(group) for group in chosen_by_user):
        return None
    own -= choices.keys()
    own |= keys.rivals_of(own)

    def is_own(key: str) -> bool:
        return any(keys.is_under(key, name) for name in own)

    kept = {key: value for key, value in keys.flatten(saved).items() if not is_own(key)}
    kept |= {key: value for key, value in keys.flatten(config).items() if is_own(key)}
    return keys.nest(kept), earlier
