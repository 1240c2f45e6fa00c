"""Runs that differ only in seed form a group, and groups in one environment form a contest."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rlrun.analysis.report.progress import Curve
from rlrun.analysis.report.statistics import Score, score
from rlrun.parts import INTERCHANGEABLE_SAMPLERS

log = logging.getLogger(__name__)

Settings = dict[str, Any]  # plain values by dotted key, with each group's choice under its name
T = TypeVar("T")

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
class Run:
    path: Path
    seed: int
    settings: Settings
    typed: frozenset[str]  # the keys that its command set
    swept: frozenset[str]  # the keys that its sweep varied
    stopped_by: str  # the key under `stop` that ended it, if any
    finished: bool
    curve: Curve

    @cached_property
    def shared(self) -> Settings:
        """The settings that the runs of a group share."""
        return {k: v for k, v in self.settings.items() if not k.startswith(_BOOKKEEPING)}

    @cached_property
    def task(self) -> Settings:
        own = {k: v for k, v in self.shared.items() if k.startswith("env.")}
        return {k: v for k, v in own.items() if k not in _LEARNER_SIDE}


@dataclass(frozen=True)
class Group:
    settings: Settings  # those that set it apart from the others in its contest
    runs: list[Run]
    score: Score  # of each run's last value

    @property
    def unfinished(self) -> int:
        return sum(not run.finished for run in self.runs)

    @property
    def steps(self) -> int:
        return round(np.mean([run.curve.steps[-1] for run in self.runs]))

    @property
    def seconds(self) -> float:
        return float(np.mean([run.curve.seconds[-1] for run in self.runs]))


@dataclass(frozen=True)
class Contest:
    environment: Settings  # its id, and what sets it apart from others with that id
    groups: list[Group]  # the best first


def contests(runs: Sequence[Run], *, lowest_first: bool) -> list[Contest]:
    runs = _without_operations(runs)
    by_task = _split(runs, lambda run: run.task)
    several_algorithms = bool(_varying(runs, ["algo"]))
    result = []
    for entrants in by_task:
        first = entrants[0]
        namesakes = [run for run, *_ in by_task if run.task["env.id"] == first.task["env.id"]]
        apart = _varying(namesakes, (key for run in namesakes for key in run.task))
        by_group = _split(entrants, _without_choices)
        groups = []
        for seeds, keys in zip(by_group, _telling_keys([run for run, *_ in by_group]), strict=True):
            keys = ["algo", *keys] if several_algorithms or not keys else keys
            members = _one_for_each_seed(seeds)
            finals = np.array([run.curve.values[-1] for run in members])
            groups.append(Group(_pick(seeds[0], keys), members, score(finals)))
        groups.sort(key=lambda group: group.score.mean, reverse=not lowest_first)
        result.append(Contest(_pick(first, ["env.id", *apart]), groups))
    return sorted(result, key=lambda contest: str(contest.environment))


def _without_operations(runs: Sequence[Run]) -> list[Run]:
    """How a run was carried out sets it apart only if a sweep set out to compare that."""
    swept = {key for run in runs for key in run.swept}
    # A rule that ended one seed counts for the others that had it, so that they stay together.
    fired = [(run.stopped_by, run.settings.get(run.stopped_by)) for run in runs if run.stopped_by]
    samplers = (run.settings["sampler"] for run in runs)
    alike = tuple(INTERCHANGEABLE_SAMPLERS)  # a dict would raise for a choice that is a list
    stand_in = next((name for name in samplers if name in alike), None)

    def counts(key: str, value: Any) -> bool:
        idle = key.startswith("stop.") and (key, value) not in fired
        unused = (key, value) == ("sampler.spare_workers", 0)
        return key in swept or not (idle or unused or key in _OPERATIONAL)

    result = []
    for run in runs:
        settings = {key: value for key, value in run.settings.items() if counts(key, value)}
        if settings["sampler"] in alike and "sampler" not in swept:
            settings |= {"sampler": stand_in, "sampler._target_": None}
        result.append(replace(run, settings=settings))
    return result


def _without_choices(run: Run) -> Settings:
    """Runs with equal values are alike, whichever files those came from."""
    choices = {"env", *(key for level in _CHOICES for key in level)}
    return {key: value for key, value in run.shared.items() if key not in choices}


def _telling_keys(rivals: list[Run]) -> list[list[str]]:
    """For each, the keys that explain how it differs: the choices, and then what they leave."""
    keys: dict[Path, list[str]] = {run.path: [] for run in rivals}

    def explain(peers: list[Run], levels: Sequence[Sequence[str]]) -> None:
        level = levels[0] if levels else [key for run in peers for key in _without_choices(run)]
        varying = _varying(peers, level)
        for run in peers:
            keys[run.path] += varying
        if levels:
            for alike in _split(peers, lambda run: _pick(run, varying)):
                explain(alike, levels[1:])

    explain(rivals, _CHOICES)
    typed = _varying(rivals, sorted({key for run in rivals for key in run.typed} - {"env"}))
    return [keys[run.path] + [key for key in typed if key in run.typed] for run in rivals]


def _one_for_each_seed(runs: list[Run]) -> list[Run]:
    """A copy of a run is no more evidence than the run."""
    kept: dict[int, Run] = {}
    for run in sorted(runs, key=lambda run: (run.seed, -run.curve.steps[-1])):
        if (other := kept.setdefault(run.seed, run)) is not run:
            log.warning("Skipped %s: it has the settings and seed of %s.", run.path, other.path)
    return list(kept.values())


def _pick(run: Run, keys: Iterable[str]) -> Settings:
    return {key: run.shared.get(key) for key in keys}


def _varying(runs: Sequence[Run], keys: Iterable[str]) -> list[str]:
    return [
        key
        for key in dict.fromkeys(keys)
        if len({_comparable(run.shared.get(key)) for run in runs}) > 1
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
