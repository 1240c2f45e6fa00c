"""The ranking, for a terminal, a spreadsheet or a program."""

import csv
import io
import json
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlrun.analysis.report.groups import Contest, Group
from rlrun.analysis.report.text import columns, measure, notes, rows, title, typed

_NARROWEST = 72  # columns; in fewer, numbers would be cut short


def print_tables(contests: list[Contest], metric: str) -> None:
    console = Console(highlight=False)
    # In a pipe, each group has one line, which grep can find.
    console.width = max(console.width, _NARROWEST) if console.is_terminal else 10_000
    for index, contest in enumerate(contests):
        names, cells = columns(contest), rows(contest)
        needed = sum(2 + max(map(len, column)) for column in zip(names, *cells, strict=True))
        padding = (0, 0, 0, int(needed <= console.width))
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=padding)
        for name in names:
            if name == "settings":
                table.add_column(name, overflow="fold")
            else:
                table.add_column(name, justify="right", no_wrap=True)
        for row in cells:
            table.add_row(*map(Text, row))
        if index:
            console.print()
        heading = Text.assemble((title(contest), "bold"), f": {measure(contest, metric)}")
        console.print(heading, table)
        for note in notes(contest):
            console.print(Text(note))


def as_json(contests: list[Contest], metric: str) -> str:
    records = [
        {
            "environment": title(contest),
            "rank": rank,
            "settings": (contest.environment if len(contests) > 1 else {}) | group.settings,
            "metric": metric,
            **_figures(group, contest),
            "runs": [
                {"path": str(run.path), "seed": run.seed, "value": curve.values[-1]}
                for run, curve in zip(group.runs, group.curves, strict=True)
            ],
        }
        for contest in contests
        for rank, group in enumerate(contest.groups, 1)
    ]
    # Strict JSON has no Infinity, which a setting may be, so that goes as text.
    return json.dumps(json.loads(json.dumps(records, default=str), parse_constant=str), indent=2)


def as_csv(contests: list[Contest], metric: str) -> bytes:
    groups = [(group, contest) for contest in contests for group in contest.groups]
    keys = list(dict.fromkeys(key for group, _ in groups for key in group.settings))
    names = list(dict.fromkeys(name for pair in groups for name in _figures(*pair)))
    writer = csv.writer(file := io.StringIO())
    writer.writerow(map(_cell, ["environment", "rank", *keys, "metric", *names]))
    for contest in contests:
        for rank, group in enumerate(contest.groups, 1):
            settings = [group.runs[0].settings.get(key) for key in keys]
            figures = map(_figures(group, contest).get, names)
            cells = [title(contest), rank, *settings, metric, *figures]
            writer.writerow(map(_cell, cells))
    text = file.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark


def _figures(group: Group, contest: Contest) -> dict[str, float | None]:
    low, high = group.score.interval or (None, None)
    figures: dict[str, float | None] = {
        "seeds": group.score.seeds,
        "unfinished": group.unfinished,
        "mean": group.score.mean,
        "iqm": group.score.iqm,
        "low": low,
        "high": high,
        "steps": group.steps,
        "seconds": group.seconds,
    }
    if contest.step is not None:
        last = {"last_mean": group.last_mean, "last_steps": group.last_steps}
        figures |= {"common_step": contest.step, **last}
    if any(group.behind for group in contest.groups):
        figures |= {"behind": len(group.behind), "ranked": group.ranked}
    return figures


def _cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = "" if value is None else typed(value)
    formula = isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" * formula + text
