"""The table for a paper, in LaTeX or Markdown: a row for each setting, a column for each task."""

import re
from typing import NamedTuple

from rlrun.analysis.report.aggregate import Aggregate
from rlrun.analysis.report.groups import Ranking
from rlrun.analysis.report.names import Names
from rlrun.analysis.report.statistics import differ_significantly
from rlrun.analysis.report.tables import formatter, shortened

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # which `\\` or `!` would take up
}


class Cell(NamedTuple):
    text: str
    bold: bool = False


def _cells(rankings: list[Ranking], overall: list[Aggregate], names: Names) -> list[list[Cell]]:
    """Bold is the best mean, and any that the seeds cannot tell from it."""
    several_metrics = len({ranking.metric for ranking in rankings}) > 1
    header = [Cell("")]
    rows: dict[str, dict[int, Cell]] = {}
    for column, ranking in enumerate(rankings):
        metric = f": {names.metric(ranking.metric)}" * several_metrics
        header.append(Cell(names.environment(ranking) + metric))
        number, best = formatter(ranking), ranking.groups[0].summary
        for group, settings in zip(ranking.groups, shortened(ranking.groups), strict=True):
            summary, name = group.summary, names.settings(settings)
            while column in rows.setdefault(name, {}):  # two that the user has named alike
                name += " "
            text = number(summary.mean)
            text += f" ± {number(summary.interval[1] - summary.mean)}" if summary.interval else ""
            close = summary is best or (
                min(best.seeds, summary.seeds) > 2 and not differ_significantly(best, summary)
            )
            rows[name][column] = Cell(text, close) if group.ranked else Cell("unfinished")
    for each in overall:
        text = f"{each.iqm:.2f}" + (
            " [{:.2f}, {:.2f}]".format(*each.interval) if each.interval else ""
        )
        name = names.settings(shortened(each.groups[:1])[0])
        rows.setdefault(name, {})[len(rankings)] = Cell(text)
    header += [Cell("Normalised IQM")] * bool(overall)
    columns = range(len(header) - 1)
    return [
        header,
        *([Cell(n), *(row.get(i, Cell("")) for i in columns)] for n, row in rows.items()),
    ]


def as_latex(rankings: list[Ranking], overall: list[Aggregate], names: Names) -> bytes:
    """A `tabular` that needs no package."""

    def written(cell: Cell) -> str:
        text = "".join(_LATEX.get(character, character) for character in cell.text)
        text = re.sub(r"(?<![\w.-])-(?=\d)", "$-$", text)
        return rf"\textbf{{{text}}}" if cell.bold else text

    cells = _cells(rankings, overall, names)
    header_line, *lines = (" & ".join(map(written, row)) + r" \\" for row in cells)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
    parts = ["% Means over seeds, with 95% intervals.", begin, r"\hline", header_line, r"\hline"]
    return "\n".join([*parts, *lines, r"\hline", r"\end{tabular}", ""]).encode()


def as_markdown(rankings: list[Ranking], overall: list[Aggregate], names: Names) -> bytes:
    def written(cell: Cell) -> str:
        text = re.sub(r"[\\`*_\[\]<>|&$~!:@]", r"\\\g<0>", cell.text)
        return f"**{text}**" if cell.bold else text

    header, *body = ([*map(written, row)] for row in _cells(rankings, overall, names))
    rows = [header, ["---", *["---:"] * (len(header) - 1)], *body]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows).encode()
