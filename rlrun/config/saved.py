"""A saved config and a new one: applying overrides, and telling which differences matter."""

import logging
from collections.abc import Collection

from rlrun.config import keys
from rlrun.config.keys import Changes, Config
from rlrun.config.meanings import AFFECTS_NO_RESULT, Marks
from rlrun.config.schedules import schedules
from rlrun.marks import Key
from rlrun.parts import INTERCHANGEABLE_SAMPLERS

log = logging.getLogger(__name__)

_SAMPLER = "sampler._target_"


def apply_overrides(config: Config, given: Config, added: Collection[str]) -> None:
    """`added` are the keys that came with a `+`."""
    known = keys.flatten(config)
    for key in keys.outdated_by(given, known, "The command line"):
        keys.assign(config, key, None)
    for key, value in given.items():
        if key not in known and key not in added and not keys.is_open(key):
            raise keys.unknown_key(key, [*known, "run_dir", "trust", "code"])
        keys.assign(config, key, value)


def fixed_differences(saved: Config, config: Config, marks: Marks, free: Key | None = None) -> str:
    """How the two differ in ways that make them different runs; empty if they do not."""
    changes = keys.differences(saved, config)
    if set(changes.get(_SAMPLER, ())) <= set(INTERCHANGEABLE_SAMPLERS.values()):
        changes.pop(_SAMPLER, None)
    fixed = [key for key in changes if not (marks.may_change(key) or free in marks.of(key))]
    fixed.sort(key=lambda key: not key.endswith(("_target_", ".id")))
    return first_few(fixed, changes)


def learning_differences(saved: Config, config: Config, marks: Marks) -> str:
    """The changes that a sweep cannot pass over in a finished job; empty if there are none."""
    changes = keys.differences(saved, config)
    own = [key for key in changes if key.startswith(("algo.", "baseline.", "batch_"))]
    return first_few([key for key in own if not marks.of(key) & AFFECTS_NO_RESULT], changes)


def first_few(names: list[str], changes: Changes) -> str:
    return "; ".join("{} is {} there, not {}".format(key, *changes[key]) for key in names[:3])


def listing(changes: Changes) -> str:
    return ", ".join(f"{key} from {old} to {new}" for key, (old, new) in changes.items())


def announce_changes(saved: Config, config: Config, marks: Marks) -> None:
    if changes := keys.differences(saved, config):
        log.info("Changed %s.", listing(changes))
    if moved := [key for key in changes if key == _SAMPLER or Key.ROUNDING in marks.of(key)]:
        cause = min(moved, key=lambda key: ("." in key, key != _SAMPLER)).removesuffix("._target_")
        log.warning("With another %s, the run goes on, but maybe not bit for bit.", cause)
    falling = [key for key, schedule in schedules(config).items() if schedule != "constant"]
    if falling and {"n_epochs", "total_steps"}.intersection(changes):
        log.info("The new budget stretches %s.", " and ".join(falling))
