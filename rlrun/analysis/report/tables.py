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
from rlrun.analysis.report.text import COLUMNS, notes, plain, rows, title, typed

_NARROWEST = 72  # columns; in fewer, numbers would be cut short


def print_tables(contests: list[Contest], metric: str) -> None:
    console = Console(highlight=False)
    # In a pipe, each group has one line, which grep can find.
    console.width = max(console.width, _NARROWEST) if console.is_terminal else 10_000
    for index, contest in enumerate(contests):
        cells = rows(contest)
        needed = sum(2 + max(map(len, column)) for column in zip(COLUMNS, *cells, strict=True))
        padding = (0, 0, 0, int(needed <= console.width))
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=padding)
        for name in COLUMNS:
            if name == "settings":
                table.add_column(name, overflow="fold")
            else:
                table.add_column(name, justify="right", no_wrap=True)
        for row in cells:
            table.add_row(*map(Text, row))
        if index:
            console.print()
        console.print(Text.assemble((title(contest), "bold"), f": last {plain(metric)}"), table)
        for note in notes(contest):
            console.print(Text(note))


def as_json(contests: list[Contest], metric: str) -> str:
    records = [
        {
            "environment": title(contest),
            "rank": rank,
            "settings": (contest.environment if len(contests) > 1 else {}) | group.settings,
            "metric": metric,
            **_figures(group),
            "runs": [
                {"path": str(run.path), "seed": run.seed, "value": run.curve.values[-1]}
                for run in group.runs
            ],
        }
        for contest in contests
        for rank, group in enumerate(contest.groups, 1)
    ]
    # Strict JSON has no Infinity, which a setting may be, so that goes as text.
    return json.dumps(json.loads(json.dumps(records, default=str), parse_constant=str), indent=2)


def as_csv(contests: list[Contest], metric: str) -> bytes:
    groups = [group for contest in contests for group in contest.groups]
    keys = list(dict.fromkeys(key for group in groups for key in group.settings))
    writer = csv.writer(file := io.StringIO())
    writer.writerow(map(_cell, ["environment", "rank", *keys, "metric", *_figures(groups[0])]))
    for contest in contests:
        for rank, group in enumerate(contest.groups, 1):
            settings = [group.runs[0].settings.get(key) for key in keys]
            cells = [title(contest), rank, *settings, metric, *_figures(group).values()]
            writer.writerow(map(_cell, cells))
    text = file.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark


def _figures(group: Group) -> dict[str, float | None]:
    low, high = group.score.interval or (None, None)
    return {
        "seeds": group.score.seeds,
        "unfinished": group.unfinished,
        "mean": group.score.mean,
        "iqm": group.score.iqm,
        "low": low,
        "high": high,
        "steps": group.steps,
        "seconds": group.seconds,
    }


def _cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = "" if value is None else typed(value)
    formula = isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" * formula + text
