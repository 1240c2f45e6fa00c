"""Runs that differ only in seed form a group, and the groups in each environment are ranked."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlrun.analysis.report.runs import CODE, HISTORY, Run
from rlrun.analysis.report.statistics import Summary, summarize
from rlrun.config.keys import Config
from rlrun.config.meanings import AFFECTS_NO_RESULT
from rlrun.marks import Key
from rlrun.parts import INTERCHANGEABLE_SAMPLERS

log = logging.getLogger(__name__)

# A choice brings many keys with it, so it stands for them, and for the choices further down.
_CHOICES = [("algo", "experiment"), ("policy", "baseline", "sampler"), ("tuned",)]


@dataclass(frozen=True)
class Group:
    settings: Config  # those that set it apart from the others in its ranking
    runs: list[Run]  # those that count
    truncated: list[Run]  # the same, each as far as it counts
    behind: list[Run]  # the unfinished ones that have come too short a way
    summary: Summary  # of the last value of each of `truncated`

    @property
    def ranked(self) -> bool:
        """If all its runs are behind, it shows their latest values and comes last."""
        return self.runs != self.behind


@dataclass(frozen=True)
class Ranking:
    environment: Config  # its id, and what sets it apart from others with that id
    metric: str
    groups: list[Group]  # the best first
    step: int | None  # at which they are compared; None if each run counts with its last value


def rank(
    runs: list[Run], metric: str, *, lowest_first: bool, together: bool = False
) -> tuple[list[Ranking], list[str]]:
    """A ranking for each environment, and why each run that is in none is skipped.

    `together`, all the variants of one `env.id` count as one environment.
    """
    task = (lambda run: pick(run, ["env.id"])) if together else _task
    runs, copies = _without_copies(list(_without_idle_settings(runs)))
    by_task, rankings = _split(runs, task), []
    several_algorithms = bool(_varying(runs, ["algo"]))
    sign = 1 if lowest_first else -1
    for in_task in by_task:
        first = in_task[0]
        same_id = [r for r, *_ in by_task if r.settings["env.id"] == first.settings["env.id"]]
        apart = _varying(same_id, (key for run in same_id for key in task(run)))
        by_group = _split(in_task, _without_choices)
        several_codes = len({run.settings.get(CODE) for run in in_task} - {None}) > 1
        step, behind = _common_step(in_task, metric)
        groups = []
        for seeds, keys in zip(by_group, _label_keys([run for run, *_ in by_group]), strict=True):
            keys = [key for key in keys if key != HISTORY] + [CODE] * several_codes
            keys = ["algo", *keys] if several_algorithms or not keys else keys
            keys += [HISTORY] * bool(seeds[0].settings[HISTORY])
            groups.append(_group(pick(seeds[0], keys), seeds, step, behind))
        groups.sort(key=lambda group: (not group.ranked, sign * group.summary.mean))
        shown_step = round(step) if math.isfinite(step) else None
        rankings.append(Ranking(pick(first, ["env.id", *apart]), metric, groups, shown_step))
    return sorted(rankings, key=lambda ranking: str(ranking.environment)), copies


def _group(settings: Config, seeds: list[Run], step: float, all_behind: list[Run]) -> Group:
    seeds = sorted(seeds, key=lambda run: run.seed)
    behind = [run for run in seeds if run in all_behind]
    runs = [run for run in seeds if run not in behind] or behind
    cut = [run if run in behind else run.until(step) for run in runs]
    return Group(settings, runs, cut, behind, summarize(np.array([run.values[-1] for run in cut])))


def _common_step(runs: list[Run], metric: str) -> tuple[float, list[Run]]:
    """The last step that all the runs have reached, and the runs too far behind to count.

    The step is infinite if each run counts with its last value. Two kinds of run do not hold it
    back. One that reached its target return needed no more steps. One that failed early, or has
    only just begun, would have all the others ranked untrained.
    """
    finished = [run for run in runs if run.finished]
    if metric == "steps":  # how long each took, which only its end tells
        return math.inf, [run for run in runs if finished and not run.finished]
    furthest = max(run.steps[-1] for run in finished or runs)
    expected = min((run.steps[-1] for run in finished if not run.solved), default=furthest)
    behind = [run for run in runs if not run.finished and run.steps[-1] < expected / 2]
    counted = [run for run in runs if run not in behind]
    budgets = {_budget(run) for run in counted}
    if len(budgets) == 1 and None not in budgets:
        return math.inf, behind
    reached = min((run.steps[-1] for run in counted if not run.solved), default=math.inf)
    step = max(reached, *(run.steps[0] for run in counted))  # where each has a value
    return step if any(run.steps[-1] > step for run in counted) else math.inf, behind


def _budget(run: Run) -> tuple[object, ...] | None:
    """What it has spent. Equal budgets need not end on one step, since batches are whole."""
    get = run.settings.get
    if not run.finished:
        return None
    if get("total_steps"):
        return get("stop.minutes"), get("total_steps")
    if get("n_epochs"):
        epoch = get("algo._target_"), get("batch_size"), get("batch_episodes")
        # MAML takes a batch for each task in each round.
        batches = get("algo.inner_steps") and (get("algo.inner_steps"), get("sampler.n_envs"))
        return get("stop.minutes"), get("n_epochs"), epoch, batches
    return None


def _task(run: Run) -> Config:
    """The settings that make the task, and so its returns, what they are."""
    keys = (key for key in run.settings if key.startswith("env."))
    return pick(run, (key for key in keys if Key.LEARNER_SIDE not in run.marks.of(key)))


def _without_idle_settings(runs: list[Run]) -> Iterable[Run]:
    """How a run was carried out sets it apart only if a sweep set out to compare that."""
    swept = {key for run in runs for key in run.swept}
    # A rule that ended one seed counts for the others that had it, so that they stay together.
    fired = [(run.stopped_by, run.settings.get(run.stopped_by)) for run in runs if run.stopped_by]
    alike = tuple(INTERCHANGEABLE_SAMPLERS)  # a dict would raise for a choice that is a list
    stand_in = next((r.settings["sampler"] for r in runs if r.settings["sampler"] in alike), None)

    def counts(key: str, value: Any, marks: set[str]) -> bool:
        if Key.NO_EFFECT in marks:
            return False
        idle = key.startswith("stop.") and (key, value) not in fired
        unused = (key, value) == ("sampler.spare_workers", 0)
        return key in swept or not (idle or unused or marks & AFFECTS_NO_RESULT)

    for run in runs:
        settings = {k: v for k, v in run.settings.items() if counts(k, v, run.marks.of(k))}
        if settings["sampler"] in alike and "sampler" not in swept:
            settings |= {"sampler": stand_in, "sampler._target_": None}
        yield replace(run, settings=settings)


def _without_choices(run: Run) -> Config:
    """Runs with equal values are alike, whichever files those came from."""
    choices = {"env", *(key for level in _CHOICES for key in level)}
    return {key: value for key, value in run.settings.items() if key not in choices}


def _label_keys(runs: list[Run]) -> list[list[str]]:
    """For each, the keys that explain how it differs: the choices, and then what they leave."""
    keys: dict[Run, list[str]] = {run: [] for run in runs}

    def explain(peers: list[Run], levels: Sequence[Sequence[str]]) -> None:
        level = levels[0] if levels else [key for run in peers for key in _without_choices(run)]
        varying = _varying(peers, level)
        for run in peers:
            keys[run] += varying
        if levels:
            for alike in _split(peers, lambda run: pick(run, varying)):
                explain(alike, levels[1:])

    explain(runs, _CHOICES)
    overridden = _varying(runs, sorted({key for run in runs for key in run.overridden} - {"env"}))
    return [keys[run] + [key for key in overridden if key in run.overridden] for run in runs]


def _without_copies(runs: list[Run]) -> tuple[list[Run], list[str]]:
    """A copy of a run, or of its beginning, is no more evidence than the run."""
    copies = {}
    for same_seed in _split(runs, lambda run: _without_choices(run) | {"seed": run.seed}):
        kept: list[Run] = []
        for run in sorted(same_seed, key=lambda run: (-run.steps[-1], not run.finished)):
            if other := next((other for other in kept if _agree(run, other)), None):
                copies[run] = f"{run.path}: it has the settings and seed of {other.path}."
                continue
            if kept:
                message = "%s has the settings and seed of %s, but other values. Both count."
                log.warning(message, run.path, kept[0].path)
            kept.append(run)
    return [run for run in runs if run not in copies], list(copies.values())


def _agree(a: Run, b: Run) -> bool:
    shared, in_a, in_b = np.intersect1d(a.steps, b.steps, return_indices=True)
    # Not to the last digit, which a spreadsheet drops.
    return bool(shared.size) and np.allclose(a.values[in_a], b.values[in_b], rtol=1e-6, atol=0)


def pick(run: Run, keys: Iterable[str]) -> Config:
    return {key: run.settings.get(key) for key in keys}


def _varying(runs: list[Run], keys: Iterable[str]) -> list[str]:
    return [
        key
        for key in dict.fromkeys(keys)
        if len({_comparable(run.settings.get(key)) for run in runs}) > 1
    ]


def _split(runs: list[Run], by: Callable[[Run], Config]) -> list[list[Run]]:
    parts = defaultdict(list)
    for run in runs:
        given = ((key, _comparable(value)) for key, value in by(run).items() if value is not None)
        parts[frozenset(given)].append(run)
    return list(parts.values())


def _comparable(value: Any) -> Any:
    """Hashable; and 1 equals 1.0, and NaN itself."""
    return repr(value) if isinstance(value, list | dict) or value != value else value
