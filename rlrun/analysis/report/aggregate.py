"""One score over several environments: Agarwal et al. (2021), Deep reinforcement learning at the
edge of the statistical precipice."""

import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydantic
import yaml
from scipy import stats

from rlrun.analysis.report.groups import Group, Ranking
from rlrun.analysis.report.runs import CODE
from rlrun.config.keys import Config
from rlrun.errors import InputError
from rlrun.types import Array

RESAMPLES = 10_000
Scales = dict[str, tuple[float, float]]  # by `env.id`, the scores that count as 0 and 1


class Aggregate(NamedTuple):
    settings: Config
    groups: list[Group]  # one in each environment
    iqm: float
    interval: tuple[float, float] | None  # which needs two seeds in each


def read_scales(path: Path) -> Scales:
    try:
        scales = pydantic.TypeAdapter(Scales).validate_python(yaml.safe_load(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, pydantic.ValidationError):
        scales = {}
    if not scales or not all(np.isfinite(b - a) and a != b for a, b in scales.values()):
        raise InputError(f"{path} must give two scores for each id, as in CartPole-v1: [22, 500].")
    return scales


def aggregate(rankings: list[Ranking], scales: Scales | None, *, lowest: bool) -> list[Aggregate]:
    """Of each setting that was run in all the environments. The best comes first."""
    if len(rankings) < 2:
        return []
    members: dict[str, list[tuple[Group, Array]]] = defaultdict(list)
    for ranking in rankings:
        zero, one = _scale(ranking, scales, lowest)
        for group in [group for group in ranking.groups if group.ranked]:
            scores = np.array([run.values[-1] for run in group.truncated])
            normalised = (scores - zero) / (one - zero) if one != zero else np.ones_like(scores)
            members[repr(sorted(_identity(group).items()))].append((group, normalised))
    found = []
    for pairs in members.values():
        if len(pairs) == len(rankings):
            groups, each_task = zip(*pairs, strict=True)
            settings = _identity(groups[0])
            found.append(Aggregate(settings, list(groups), *iqm_and_interval(list(each_task))))
    return sorted(found, key=lambda each: -each.iqm)


def _identity(group: Group) -> Config:
    """An overlay has another name in each environment, and the code another fingerprint."""
    own = {key: value for key, value in group.settings.items() if key != CODE}
    return own | ({"tuned": bool(own["tuned"])} if "tuned" in own else {})


def _scale(ranking: Ranking, scales: Scales | None, lowest: bool) -> tuple[float, float]:
    """Without scales, 0 is the worst value of any curve, and 1 the best run's last."""
    if scales is not None:
        if (name := ranking.environment["env.id"]) not in scales:
            raise InputError(f"--scores has no entry for {name}.")
        return scales[name]
    runs = [run for group in ranking.groups for run in group.truncated]
    worst, best = (max, min) if lowest else (min, max)
    return worst(worst(run.values) for run in runs), best(run.values[-1] for run in runs)


def iqm_and_interval(scores: list[Array]) -> tuple[float, tuple[float, float] | None]:
    """From the seeds of each environment, which the bootstrap redraws within that environment.

    Where some have more seeds, theirs weigh less, so that each environment counts alike.
    """
    counts, rng = [len(own) for own in scores], np.random.default_rng(0)
    size = min(math.lcm(*counts), 100 * max(counts))
    repeats = np.concatenate([np.full(len(own), size // len(own)) for own in scores])

    def iqm(values: Array) -> Array:
        return stats.trim_mean(values.repeat(repeats, -1), 0.25, axis=-1)

    estimate = float(iqm(np.concatenate(scores)))
    if min(map(len, scores)) < 2:
        return estimate, None
    drawn = np.concatenate([rng.choice(own, (RESAMPLES, len(own))) for own in scores], axis=1)
    low, high = np.percentile(np.concatenate([*map(iqm, np.split(drawn, 100))]), [2.5, 97.5])
    return estimate, (float(low), float(high))
