"""Rankings as text: labels and notes, and tables for a terminal, a spreadsheet or a program."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlrun.analysis.report.aggregate import Aggregate
from rlrun.analysis.report.groups import Group, Ranking, pick
from rlrun.analysis.report.runs import HISTORY, one_line
from rlrun.analysis.report.statistics import differ_significantly
from rlrun.config.keys import Config
from rlrun.run.messages import abbreviate

_MIN_WIDTH = 72  # columns; in fewer, numbers would be cut short


def print_tables(rankings: list[Ranking], overall: list[Aggregate]) -> None:
    console = Console(highlight=False)
    # In a pipe, each group has one line, which grep can find.
    console.width = max(console.width, _MIN_WIDTH) if console.is_terminal else 10_000
    for index, ranking in enumerate(rankings):
        header, *body = cells = rows(ranking)
        needed = sum(2 + max(map(len, column)) for column in zip(*cells, strict=True))
        padding = (0, 0, 0, int(needed <= console.width))
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=padding)
        for name in header:
            if name == "settings":
                table.add_column(name, overflow="fold")
            else:
                table.add_column(name, justify="right", no_wrap=True)
        for row in body:
            table.add_row(*map(Text, row))
        if index:
            console.print()
        console.print(Text.assemble((title(ranking), "bold"), f": {criterion(ranking)}"), table)
        for note in notes(ranking):
            console.print(Text(note))
    if overall:
        header, *body = overall_rows(overall)
        table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in body:
            table.add_row(*map(Text, row))
        console.print(Text(f"\n{overall_title(overall)}", "bold"), table)


def overall_title(overall: list[Aggregate]) -> str:
    return f"Over all {len(overall[0].groups)} environments"


def overall_rows(overall: list[Aggregate]) -> list[list[str]]:
    body = [
        [
            str(rank),
            label(each.settings),
            f"{each.iqm:.3f}",
            " to ".join(f"{end:.3f}" for end in each.interval or ()) or "-",
        ]
        for rank, each in enumerate(overall, 1)
    ]
    return [["#", "settings", "normalised IQM", "95% interval"], *body]


def _overall(group: Group, overall: list[Aggregate]) -> dict[str, Any]:
    for each in overall:
        if any(group is member for member in each.groups):
            low, high = each.interval or (None, None)
            return {"overall_iqm": each.iqm, "overall_low": low, "overall_high": high}
    return {}


def _numbered(rankings: list[Ranking]) -> Iterator[tuple[Ranking, int, Group]]:
    return ((r, rank, group) for r in rankings for rank, group in enumerate(r.groups, 1))


def as_json(rankings: list[Ranking], overall: list[Aggregate]) -> str:
    several = len({title(ranking) for ranking in rankings}) > 1
    records = [
        {
            "environment": title(ranking),
            "rank": rank,
            "settings": (ranking.environment if several else {}) | group.settings,
            **_results(group, ranking),
            **_overall(group, overall),
            "runs": [
                {"path": str(run.path), "seed": run.seed, "value": run.values[-1]}
                for run in group.truncated
            ],
        }
        for ranking, rank, group in _numbered(rankings)
    ]
    # Strict JSON has no Infinity, which a setting may be, so that goes as text.
    return json.dumps(json.loads(json.dumps(records, default=str), parse_constant=str), indent=2)


def as_csv(rankings: list[Ranking], overall: list[Aggregate]) -> bytes:
    keys = [key for ranking in rankings for group in ranking.groups for key in group.settings]
    records = [
        {"environment": title(ranking), "rank": rank}
        | pick(group.runs[0], keys)
        | _results(group, ranking)
        | _overall(group, overall)
        for ranking, rank, group in _numbered(rankings)
    ]
    names = dict.fromkeys(name for record in records for name in record)
    writer = csv.writer(file := io.StringIO())
    writer.writerow(map(_cell, names))
    writer.writerows(map(_cell, map(record.get, names)) for record in records)
    text = file.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark


def _cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = "" if value is None else _as_text(value)
    formula = isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" * formula + text


def _results(group: Group, ranking: Ranking) -> dict[str, Any]:
    """The numbers of one group, under their names in JSON and CSV."""
    low, high = group.summary.interval or (None, None)
    results = {
        "metric": ranking.metric,
        "seeds": group.summary.seeds,
        "unfinished": sum(not run.finished for run in group.runs),
        "mean": group.summary.mean,
        "iqm": group.summary.iqm,
        "low": low,
        "high": high,
        "steps": round(np.mean([run.steps[-1] for run in group.truncated])),
        "seconds": np.mean([run.seconds[-1] for run in group.truncated]),
    }
    if ranking.step is not None:
        results["common_step"] = ranking.step
        results["last_mean"] = np.mean([run.values[-1] for run in group.runs])
        results["last_steps"] = round(np.mean([run.steps[-1] for run in group.runs]))
    if any(group.behind for group in ranking.groups):
        results |= {"behind": len(group.behind), "ranked": group.ranked}
    return results


def formatter(ranking: Ranking) -> Callable[[float], str]:
    """Gives all the numbers of a ranking as many decimals."""
    largest = max(abs(group.summary.mean) for group in ranking.groups)

    def number(value: float) -> str:
        if not 0.01 <= largest < 1e7:
            return f"{value:.3g}"
        return f"{value:,.{min(3, max(0, 3 - math.floor(math.log10(largest))))}f}"

    return number


def rows(ranking: Ranking) -> list[list[str]]:
    """The header, and a row for each group."""
    names, body, number = labels(ranking.groups), [], formatter(ranking)
    for rank, group in enumerate(ranking.groups, 1):
        results = _results(group, ranking)
        row = {
            "#": str(rank) if group.ranked else "-",
            "settings": names[rank - 1],
            "seeds": "*" * bool(results["unfinished"]) + str(results["seeds"]),
            "mean": number(results["mean"]),
            "IQM": number(results["iqm"]),
            "95% interval": " to ".join(map(number, group.summary.interval or ())) or "-",
            "steps": abbreviate(results["steps"]),
            "time": str(timedelta(seconds=round(min(results["seconds"], 1e9)))),
        }
        if ranking.step is not None:
            last_steps = abbreviate(results["last_steps"])
            row["last mean"] = f"{number(results['last_mean'])} at {last_steps}"
        body.append(list(row.values()))
    return [list(row), *body]


def notes(ranking: Ranking) -> Iterator[str]:
    """What a reader should know before trusting the ranks."""
    if (step := ranking.step) is not None:
        yield f"Runs differ in length. Each counts with its last value up to step {step:,}."
    runs = [run for group in ranking.groups for run in group.runs]
    if unfinished := sum(not run.finished for run in runs):
        yield f"* Unfinished: {unfinished} of {len(runs)} runs."
    if behind := [run for group in ranking.groups for run in group.behind]:
        names = (f"{one_line(run.path)} ({abbreviate(run.steps[-1])} steps)" for run in behind)
        yield f"Unfinished, and too far behind to count in a rank: {', '.join(names)}."
    best, *others = (group.summary for group in ranking.groups if group.ranked)
    close = [n for n, other in enumerate(others, 2) if not differ_significantly(best, other)]
    pairs = [
        n
        for n, pair in enumerate(pairwise(others), 2)
        if not differ_significantly(*pair) and not {n, n + 1} <= set(close)
    ]
    doubts = [f"#1 from {_ranks(close)}"] * bool(close)
    doubts += [f"{_ranks(pairs)} from the next"] * bool(pairs)
    if doubts:
        yield f"Too few seeds, or too small a gap, to tell {', or '.join(doubts)}."


def _ranks(ranks: list[int]) -> str:
    """Such as #2-4, #7."""
    spans = [[n for _, n in span] for _, span in groupby(enumerate(ranks), lambda p: p[1] - p[0])]
    return ", ".join(f"#{span[0]}" + f"-{span[-1]}" * (len(span) > 1) for span in spans)


def title(ranking: Ranking) -> str:
    return label(ranking.environment).removeprefix("env.id=")


def criterion(ranking: Ranking) -> str:
    """What the ranks go by."""
    name = one_line(ranking.metric)
    return f"last {name}" if ranking.step is None else f"{name} at step {ranking.step:,}"


def label(settings: Config) -> str:
    return " ".join(
        f"(changed: {_as_text(value)})" if key == HISTORY else f"{one_line(key)}={_as_text(value)}"
        for key, value in settings.items()
    )


def labels(groups: Sequence[Group]) -> list[str]:
    return list(map(label, shortened(groups)))


def shortened(groups: Sequence[Group]) -> list[Config]:
    """Long numbers, as a search draws them, keep only enough digits to tell the groups apart."""
    whole = [group.settings for group in groups]
    for digits in range(3, 17):
        short = [{key: _rounded(value, digits) for key, value in own.items()} for own in whole]
        if len(set(map(label, short))) == len(set(map(label, whole))):
            return short
    return whole


def _rounded(value: Any, digits: int) -> Any:
    drawn = isinstance(value, float) and len(repr(value)) > 12
    return float(f"{value:.{digits}g}") if drawn else value


def _as_text(value: Any) -> str:
    """As in an override."""
    if not isinstance(value, str):
        value = json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
    return one_line(value)
