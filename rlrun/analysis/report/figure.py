"""Learning curves, as an image or in an HTML page with the tables.

A figure has a panel for each environment, and a line with a band for each group.
"""

import io
import logging
import math
import textwrap
import warnings
from dataclasses import dataclass, replace
from html import escape
from operator import attrgetter
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from rlrun.analysis.report.aggregate import Aggregate
from rlrun.analysis.report.groups import Ranking
from rlrun.analysis.report.names import Names
from rlrun.analysis.report.runs import one_line
from rlrun.analysis.report.statistics import Line, band
from rlrun.analysis.report.tables import (
    criterion,
    label,
    notes,
    overall_rows,
    overall_title,
    rows,
    shortened,
    title,
)
from rlrun.errors import InputError
from rlrun.run.messages import abbreviate

log = logging.getLogger(__name__)

MAX_PANELS = 100
# Okabe and Ito's colours, which colour-blind readers can tell apart, without their faint yellow.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#785ef0"]
_GREY = "#bbbbbb"
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a $ in a name is a $
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9e9e9",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "rlrun",
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}  # so equal runs give equal files
_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>rlrun report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
  max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
p { color: #555; margin: .4rem 0 }
.curves { display: flex; flex-wrap: wrap; gap: 1rem 2rem; margin-top: 1.5rem }
.curves svg { flex: 1 1 auto; max-width: 100%; height: auto }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; text-align: right; white-space: nowrap; vertical-align: top;
  border-bottom: 1px solid #e4e4e4 }
th { border-bottom-color: #888 }
tr > :nth-child(2) { text-align: left; white-space: normal; width: 100%; min-width: 12rem }
details { margin-top: .6rem }
summary { cursor: pointer; color: #0072b2 }
</style>
<h1>rlrun report</h1>
<p>Lines are means over seeds, bands are 95% intervals, and a line is dotted where only some seeds \
have got that far.</p>
"""


@dataclass(frozen=True, kw_only=True)
class Look:
    axis: str  # steps or time, along the bottom
    smooth: int
    names: Names
    title: str | None
    size: tuple[float, float] | None  # in inches


def draw(rankings: list[Ranking], look: Look, kind: str) -> bytes:
    """A file of that `kind`: png, svg or pdf."""
    if len(rankings) > MAX_PANELS:
        raise InputError(
            f"These runs are in {len(rankings)} environments, and a figure has room for "
            f"{MAX_PANELS}. Name fewer runs, or write a CSV file."
        )
    file = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as met:
        warnings.simplefilter("always")
        figure = _figure(rankings, look)
        dpi = 300 if len(rankings) <= 12 else 150
        box = None if look.size else "tight"
        figure.savefig(file, format=kind, dpi=dpi, bbox_inches=box, metadata=_UNDATED.get(kind))
    if kind != "svg" and any("Glyph" in str(warning.message) for warning in met):
        log.warning("The figure's font lacks some characters. An .svg file can show them all.")
    return file.getvalue()


def _figure(rankings: list[Ranking], look: Look) -> Figure:
    count, metrics = len(rankings), [ranking.metric for ranking in rankings]
    n_columns = count if count <= 3 else math.ceil(math.sqrt(count))
    if 1 < (each := metrics.count(metrics[0])) < count:
        n_columns = each  # a row for each metric
    n_rows = math.ceil(count / n_columns)
    width, height = look.size or ((4.8, 3.1) if count == 1 else (3.4 * n_columns, 2.6 * n_rows))
    figure = Figure((width, height), layout=ConstrainedLayoutEngine(hspace=0.08, wspace=0.05))

    by_rank = [(n, label(g.settings)) for r in rankings for n, g in enumerate(r.groups)]
    names = list(dict.fromkeys(name for _, name in sorted(by_rank)))
    # In the order of their names, so that a group keeps its colour as the ranks change.
    colours = dict(zip(sorted(names[: len(_COLOURS)]), _COLOURS, strict=False))
    for index, ranking in enumerate(rankings):
        panel = figure.add_subplot(n_rows, n_columns, index + 1)
        _panel(panel, ranking, look.axis, look.smooth, colours)
        alone = look.title if count == 1 else None
        panel.set_title(_wrapped(look.names.environment(ranking) if alone is None else alone, 40))
        if index % n_columns == 0 or metrics[index] != metrics[index - 1]:
            panel.set_ylabel(_wrapped(look.names.metric(ranking.metric), int(11 * height / n_rows)))
    if look.title and count > 1:
        figure.suptitle(look.title)

    groups = [group for ranking in rankings for group in ranking.groups]
    short = dict(zip((label(group.settings) for group in groups), shortened(groups), strict=True))
    entries = [(look.names.settings(short[n]), colours[n]) for n in names if n in colours]
    if others := len(names) - len(colours):
        entries.append((f"{others} more", _GREY))
    room = int(width * 13)  # characters
    # Below, where it hides no curve. It squeezes the panels only to keep a size that was asked for.
    place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    figure.legend(
        [Line2D([], [], color=colour, linewidth=2) for _, colour in entries],
        [_wrapped(name, room) for name, _ in entries],
        borderaxespad=0,
        ncols=max(1, room // (max(len(name) for name, _ in entries) + 6)),
        **({"loc": "outside lower center"} if look.size else place),
    )
    return figure


def _panel(panel: Axes, ranking: Ranking, axis: str, smooth: int, colours: dict[str, str]) -> None:
    x_of = attrgetter("steps" if axis == "steps" else "seconds")
    end = max(x_of(run)[-1] for group in ranking.groups for run in group.runs)
    unit = 1
    if axis == "steps":
        panel.set_xlabel("Environment steps")
        panel.xaxis.set_major_formatter(lambda steps, _: abbreviate(steps))
    else:
        name, unit = ("h", 3600) if end > 10_800 else ("min", 60) if end > 300 else ("s", 1)
        panel.set_xlabel(f"Training time ({name})")
    bands = []
    for group in reversed(ranking.groups):  # the best on top
        line = band([Line(x_of(run), run.values, run.finished) for run in group.runs], smooth)
        x, colour = line.x / unit, colours.get(label(group.settings))
        if colour is None:
            panel.plot(x, line.mean, color=_GREY, linewidth=0.6, zorder=0.9)
            continue
        bands.append((x, line, colour))
        marker = "o" if line.whole.sum() == 1 else ""
        whole = np.where(line.whole, line.mean, np.nan)
        panel.plot(x, whole, color=colour, linewidth=1.5, marker=marker, markersize=3)
        if not line.whole.all():
            panel.plot(x, line.mean, color=colour, linewidth=1, linestyle=":")
    # The band of two or three seeds can be so wide that, shown whole, it would flatten the lines.
    bottom, top = panel.get_ylim()
    for x, line, colour in bands:
        panel.fill_between(x, line.low, line.high, color=colour, alpha=0.18, linewidth=0)
    panel.set_ylim(
        *np.clip(panel.get_ylim(), bottom - (top - bottom) / 4, top + (top - bottom) / 4)
    )
    if axis == "steps" and ranking.step is not None:
        panel.axvline(ranking.step, color=_GREY, linewidth=0.8, linestyle="--", zorder=0.9)
    panel.set_xlim(0, 1.01 * end / unit or 1)
    panel.locator_params(nbins=6, steps=[1, 2, 2.5, 5, 10])


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=4, placeholder=" ...", break_on_hyphens=False)


def as_page(
    rankings: list[Ranking], overall: list[Aggregate], look: Look, skipped: list[str]
) -> bytes:
    """The whole report as one HTML file, which runs no script and fetches nothing."""
    figures = (draw(rankings, replace(look, axis=x), "svg").decode() for x in ("steps", "time"))
    curves = "\n".join(svg[svg.index("<svg") :] for svg in figures)
    parts = [f'<div class="curves">\n{curves}\n</div>']
    for ranking in rankings:
        parts.append(_element("h2", title(ranking)))
        parts.append(_element("p", f"By {criterion(ranking)}."))
        parts.append(_table(*rows(ranking)))
        parts += [_element("p", note) for note in notes(ranking)]
        parts.append(f"<details><summary>Each run</summary>{_each_run(ranking)}</details>")
    if overall:
        parts += [_element("h2", overall_title(overall)), _table(*overall_rows(overall))]
    if skipped:
        parts += [_element("h2", "Skipped"), *(_element("p", reason) for reason in skipped)]
    return (_HEAD + "\n".join(parts) + "\n</html>\n").encode()


def _each_run(ranking: Ranking) -> str:
    _, *body = rows(ranking)
    cells = [
        [
            rank,
            f"{run.path} ({name})",
            str(run.seed),
            f"{run.values[-1]:,.5g}",
            f"{run.steps[-1]:,.0f}",
            "yes" if run.finished else "no",
        ]
        for group, (rank, name, *_) in zip(ranking.groups, body, strict=True)
        for run in group.truncated
    ]
    return _table(["#", "run", "seed", ranking.metric, "steps", "finished"], *cells)


def _table(header: list[str], *body: list[str]) -> str:
    lines = [[_element("th", name) for name in header]]
    lines += [[_element("td", cell) for cell in row] for row in body]
    inside = "\n".join(f"<tr>{''.join(line)}</tr>" for line in lines)
    return f'<div class="table"><table>{inside}</table></div>'


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(one_line(text))}</{tag}>"
