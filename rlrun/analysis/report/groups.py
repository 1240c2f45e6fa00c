"""Runs that differ only in seed form a group, and groups in one environment form a contest."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from rlrun.analysis.report.ranking import Cutoff, cutoff
from rlrun.analysis.report.runs import Change, Curve, Run, Settings
from rlrun.analysis.report.statistics import Score, score
from rlrun.parts import INTERCHANGEABLE_SAMPLERS

log = logging.getLogger(__name__)

T = TypeVar("T")

# Beside a run's settings: the fingerprint of the user's code, and what its resumes changed.
CODE, HISTORY = "code", "history"
_BUDGETS = {"n_epochs", "total_steps"}
# These do not change what is learned, or how it is measured.
_BOOKKEEPING = ("seed", "checkpoint.", "log.", "eval.every", "plot", "objective")
# These say only where and how fast a run goes, and a resume may change them for some of the seeds.
_OPERATIONAL = [
    *("threads", "device", "fused", "sampler.n_workers", "sampler.timeout"),
    *("sampler.retries", "sampler.address", "sampler.send_files"),
]
# These are the learner's business. Any other `env.` key changes the task, and so its returns.
_LEARNER_SIDE = [
    *("env.normalize_obs", "env.normalize_reward", "env.reward_clip", "env.reward_scale"),
    *("env.action_scale", "env.frame_stack", "env.observation_keys", "env.batched"),
    "env.replay_on_resume",
]
# A choice brings many keys with it, so it stands for them, and for the choices further down.
_CHOICES = [("algo", "experiment"), ("policy", "baseline", "sampler"), ("tuned",)]


@dataclass(frozen=True)
class Group:
    settings: Settings  # those that set it apart from the others in its contest
    runs: list[Run]  # those that count
    curves: list[Curve]  # of each, as far as it counts
    behind: list[Run]  # those that have come too short a way
    score: Score  # of the last value of each of `curves`

    @property
    def ranked(self) -> bool:
        """If all its runs are behind, it shows their latest values and comes last."""
        return self.runs != self.behind

    @property
    def unfinished(self) -> int:
        return sum(not run.finished for run in self.runs)

    @property
    def steps(self) -> int:
        return round(np.mean([curve.steps[-1] for curve in self.curves]))

    @property
    def seconds(self) -> float:
        return float(np.mean([curve.seconds[-1] for curve in self.curves]))

    @property
    def last_mean(self) -> float:
        return float(np.mean([run.curve.values[-1] for run in self.runs]))

    @property
    def last_steps(self) -> int:
        return round(np.mean([run.last_step for run in self.runs]))


@dataclass(frozen=True)
class Contest:
    environment: Settings  # its id, and what sets it apart from others with that id
    groups: list[Group]  # the best first
    step: int | None  # at which they are ranked; None if each run counts with its last value


def contests(
    runs: Sequence[Run], metric: str, *, lowest_first: bool
) -> tuple[list[Contest], list[str]]:
    """The contests, and why each run that is in none is skipped."""
    runs, copies = _without_copies(_without_operations(runs))
    by_task = _split(runs, _task)
    several_algorithms = bool(_varying(runs, ["algo"]))
    sign = 1 if lowest_first else -1
    result = []
    for entrants in by_task:
        first = entrants[0]
        namesakes = [r for r, *_ in by_task if r.settings["env.id"] == first.settings["env.id"]]
        apart = _varying(namesakes, (key for run in namesakes for key in _task(run)))
        by_group = _split(entrants, _without_choices)
        several_codes = len({run.settings.get(CODE) for run in entrants} - {None}) > 1
        end = cutoff(entrants, metric)
        groups = []
        for seeds, keys in zip(by_group, _telling_keys([run for run, *_ in by_group]), strict=True):
            keys += [CODE] * several_codes
            keys = [key for key in keys if key != HISTORY]
            keys = ["algo", *keys] if several_algorithms or not keys else keys
            keys += [HISTORY] * (HISTORY in seeds[0].settings)
            groups.append(_group(_pick(seeds[0], keys), seeds, end))
        groups.sort(key=lambda group: (not group.ranked, sign * group.score.mean))
        step = round(end.step) if math.isfinite(end.step) else None
        result.append(Contest(_pick(first, ["env.id", *apart]), groups, step))
    return sorted(result, key=lambda contest: str(contest.environment)), copies


def _group(settings: Settings, seeds: list[Run], end: Cutoff) -> Group:
    seeds = sorted(seeds, key=lambda run: run.seed)
    behind = [run for run in seeds if run in end.behind]
    runs = [run for run in seeds if run not in behind] or behind
    curves = [run.curve if run in behind else run.curve.until(end.step) for run in runs]
    return Group(settings, runs, curves, behind, score(np.array([c.values[-1] for c in curves])))


def _task(run: Run) -> Settings:
    own = {key: value for key, value in run.settings.items() if key.startswith("env.")}
    return {key: value for key, value in own.items() if key not in _LEARNER_SIDE}


def _without_operations(runs: Sequence[Run]) -> list[Run]:
    """How a run was carried out sets it apart only if a sweep set out to compare that."""
    swept = {key for run in runs for key in run.swept}
    # A rule that ended one seed counts for the others that had it, so that they stay together.
    fired = [(run.stopped_by, run.settings.get(run.stopped_by)) for run in runs if run.stopped_by]
    samplers = (run.settings["sampler"] for run in runs)
    alike = tuple(INTERCHANGEABLE_SAMPLERS)  # a dict would raise for a choice that is a list
    stand_in = next((name for name in samplers if name in alike), None)

    def counts(key: str, value: Any) -> bool:
        if key.startswith(_BOOKKEEPING):
            return False
        idle = key.startswith("stop.") and (key, value) not in fired
        unused = (key, value) == ("sampler.spare_workers", 0)
        return key in swept or not (idle or unused or key in _OPERATIONAL)

    result = []
    for run in runs:
        settings = {key: value for key, value in run.settings.items() if counts(key, value)}
        if settings["sampler"] in alike and "sampler" not in swept:
            settings |= {"sampler": stand_in, "sampler._target_": None}
        if history := "; ".join(filter(None, map(_described, run.history))):
            settings[HISTORY] = history
        result.append(replace(run, settings=settings))
    return result


def _described(change: Change) -> str:
    """In words that are the same for each seed of a sweep that was changed as one."""
    # A rule under `stop` only ends a run, and workers give the same batches however many they are.
    idle = (*_BOOKKEEPING, *_OPERATIONAL, "stop.", "sampler._target_", "sampler.spare_workers")
    values = {
        key: [v if isinstance(v, str) else json.dumps(v, default=str) for v in pair]
        for key, pair in sorted(change.values.items())
        if not key.startswith(idle) and key != "sampler"
    }
    changes = ", ".join(f"{key} {old} -> {new}" for key, (old, new) in values.items())
    budget = change.values.get("total_steps", (None, None))[0]
    if values.keys() <= _BUDGETS or change.epoch is None:
        return changes
    if isinstance(budget, int | float) and budget <= (change.steps or 0):
        return f"{changes} at step {budget:.0f}"  # which each seed reached in an epoch of its own
    return f"{changes} at epoch {change.epoch}"


def _without_choices(run: Run) -> Settings:
    """Runs with equal values are alike, whichever files those came from."""
    choices = {"env", *(key for level in _CHOICES for key in level)}
    return {key: value for key, value in run.settings.items() if key not in choices}


def _telling_keys(rivals: list[Run]) -> list[list[str]]:
    """For each, the keys that explain how it differs: the choices, and then what they leave."""
    keys: dict[Run, list[str]] = {run: [] for run in rivals}

    def explain(peers: list[Run], levels: Sequence[Sequence[str]]) -> None:
        level = levels[0] if levels else [key for run in peers for key in _without_choices(run)]
        varying = _varying(peers, level)
        for run in peers:
            keys[run] += varying
        if levels:
            for alike in _split(peers, lambda run: _pick(run, varying)):
                explain(alike, levels[1:])

    explain(rivals, _CHOICES)
    typed = _varying(rivals, sorted({key for run in rivals for key in run.typed} - {"env"}))
    return [keys[run] + [key for key in typed if key in run.typed] for run in rivals]


def _without_copies(runs: list[Run]) -> tuple[list[Run], list[str]]:
    """A copy of a run, or of its beginning, is no more evidence than the run."""
    copies = {}
    for twins in _split(runs, lambda run: _without_choices(run) | {"seed": run.seed}):
        kept: list[Run] = []
        for run in sorted(twins, key=lambda run: (-run.last_step, not run.finished)):
            if other := next((other for other in kept if _agree(run.curve, other.curve)), None):
                copies[run] = f"{run.path}: it has the settings and seed of {other.path}."
                continue
            if kept:
                message = "%s has the settings and seed of %s, but other values. Both count."
                log.warning(message, run.path, kept[0].path)
            kept.append(run)
    return [run for run in runs if run not in copies], list(copies.values())


def _agree(a: Curve, b: Curve) -> bool:
    shared, in_a, in_b = np.intersect1d(a.steps, b.steps, return_indices=True)
    # Not to the last digit, which a spreadsheet drops.
    return bool(shared.size) and np.allclose(a.values[in_a], b.values[in_b], rtol=1e-6, atol=0)


def _pick(run: Run, keys: Iterable[str]) -> Settings:
    return {key: run.settings.get(key) for key in keys}


def _varying(runs: Sequence[Run], keys: Iterable[str]) -> list[str]:
    return [
        key
        for key in dict.fromkeys(keys)
        if len({_comparable(run.settings.get(key)) for run in runs}) > 1
    ]


def _split(items: Iterable[T], by: Callable[[T], Settings]) -> list[list[T]]:
    parts = defaultdict(list)
    for item in items:
        given = ((key, _comparable(value)) for key, value in by(item).items() if value is not None)
        parts[frozenset(given)].append(item)
    return list(parts.values())


def _comparable(value: Any) -> Any:
    """Hashable; and 1 equals 1.0, and NaN itself."""
    return repr(value) if isinstance(value, list | dict) or value != value else value
