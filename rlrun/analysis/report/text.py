"""The words and numbers that every form of a report shares."""

import json
import math
from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby, pairwise
from typing import Any

from rlrun.analysis.report.groups import HISTORY, Contest, Group
from rlrun.analysis.report.runs import Settings
from rlrun.analysis.report.statistics import told_apart

_COLUMNS = ["#", "settings", "seeds", "mean", "IQM", "95% interval", "steps", "time"]


def plain(text: str) -> str:
    """On one line, with control and direction characters spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def typed(value: Any) -> str:
    """As a user would type it."""
    if isinstance(value, str):
        return plain(value)
    return plain(json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str))


def label(settings: Settings) -> str:
    return " ".join(
        f"(changed: {typed(value)})" if key == HISTORY else f"{plain(key)}={typed(value)}"
        for key, value in settings.items()
    )


def labels(groups: Sequence[Group]) -> list[str]:
    """Long numbers, as a search draws them, keep only enough digits to tell the groups apart."""
    whole = [label(group.settings) for group in groups]
    for digits in range(3, 17):
        short = [label({k: _rounded(v, digits) for k, v in g.settings.items()}) for g in groups]
        if len(set(short)) == len(set(whole)):
            return short
    return whole


def _rounded(value: Any, digits: int) -> Any:
    drawn = isinstance(value, float) and len(repr(value)) > 12
    return float(f"{value:.{digits}g}") if drawn else value


def title(contest: Contest) -> str:
    return label(contest.environment).removeprefix("env.id=")


def measure(contest: Contest, metric: str) -> str:
    """What the ranks go by."""
    name = plain(metric)
    return f"last {name}" if contest.step is None else f"{name} at step {contest.step:,}"


def columns(contest: Contest) -> list[str]:
    return _COLUMNS + ["last mean"] * (contest.step is not None)


def rows(contest: Contest) -> list[list[str]]:
    """The cells under `columns`."""
    names = labels(contest.groups)
    largest = max(abs(group.score.mean) for group in contest.groups)

    def number(value: float) -> str:
        if not 0.01 <= largest < 1e7:
            return f"{value:.3g}"
        return f"{value:,.{min(3, max(0, 3 - math.floor(math.log10(largest))))}f}"

    return [
        [
            str(rank) if group.ranked else "-",
            names[rank - 1],
            "*" * bool(group.unfinished) + str(group.score.seeds),
            number(group.score.mean),
            number(group.score.iqm),
            " to ".join(map(number, group.score.interval or ())) or "-",
            brief(group.steps),
            str(timedelta(seconds=round(min(group.seconds, 1e9)))),
            *[f"{number(group.last_mean)} at {brief(group.last_steps)}"] * bool(contest.step),
        ]
        for rank, group in enumerate(contest.groups, 1)
    ]


def brief(count: float) -> str:
    """Such as 41k or 1.25M."""
    rounded = float(f"{count:.3g}")
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if rounded >= size:
            return f"{rounded / size:g}{letter}"
    return f"{rounded:g}"


def notes(contest: Contest) -> list[str]:
    """What a reader should know before trusting the ranks."""
    ranked = [group for group in contest.groups if group.ranked]
    scores = [group.score for group in ranked]
    said = []
    if contest.step is not None:
        said.append(
            f"Runs differ in length. Each counts with its last value up to step {contest.step:,}."
        )
    if unfinished := sum(group.unfinished for group in contest.groups):
        total = sum(group.score.seeds for group in contest.groups)
        said.append(f"* Unfinished: {unfinished} of {total} runs.")
    if behind := [run for group in contest.groups for run in group.behind]:
        names = ", ".join(
            f"{plain(str(run.path))} ({brief(run.last_step)} steps)" for run in behind
        )
        said.append(f"Unfinished, and too far behind to count in a rank: {names}.")
    close = [n for n, other in enumerate(scores[1:], 2) if not told_apart(scores[0], other)]
    pairs = [
        n
        for n, pair in enumerate(pairwise(scores[1:]), 2)
        if not told_apart(*pair) and not {n, n + 1} <= set(close)
    ]
    doubts = [f"#1 from {_ranks(close)}"] * bool(close)
    doubts += [f"{_ranks(pairs)} from the next"] * bool(pairs)
    if doubts:
        said.append(f"Too few seeds, or too small a gap, to tell {', or '.join(doubts)}.")
    return said


def _ranks(ranks: list[int]) -> str:
    """Such as #2-4, #7."""
    spans = [[n for _, n in span] for _, span in groupby(enumerate(ranks), lambda p: p[1] - p[0])]
    return ", ".join(f"#{span[0]}" + f"-{span[-1]}" * (len(span) > 1) for span in spans)
