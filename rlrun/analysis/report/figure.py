"""Learning curves: a panel for each environment, and a line with a band for each group."""

import io
import logging
import math
import textwrap
import warnings
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from rlrun.analysis.report.groups import Contest
from rlrun.analysis.report.runs import Axis
from rlrun.analysis.report.statistics import Line, band
from rlrun.analysis.report.text import brief, label, labels, plain, title
from rlrun.errors import InputError

log = logging.getLogger(__name__)

MOST_PANELS = 100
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
_NAMES = {
    "return_recent": "Return (last 100 episodes)",
    "return_mean": "Return",
    "eval/return_mean": "Evaluation return",
}


def draw(contests: list[Contest], metric: str, axis: Axis, smooth: int, kind: str) -> bytes:
    """A file of that `kind`: png, svg or pdf."""
    if len(contests) > MOST_PANELS:
        raise InputError(
            f"These runs are in {len(contests)} environments, and a figure has room for "
            f"{MOST_PANELS}. Name fewer runs, or write a CSV file."
        )
    file = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as met:
        warnings.simplefilter("always")
        figure = _figure(contests, metric, axis, smooth)
        dpi = 300 if len(contests) <= 12 else 150
        figure.savefig(file, format=kind, dpi=dpi, bbox_inches="tight", metadata=_UNDATED.get(kind))
    if kind != "svg" and any("Glyph" in str(warning.message) for warning in met):
        log.warning("The figure's font lacks some characters. An .svg file can show them all.")
    return file.getvalue()


def _figure(contests: list[Contest], metric: str, axis: Axis, smooth: int) -> Figure:
    count = len(contests)
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    width, height = (4.8, 3.1) if count == 1 else (3.4 * columns, 2.6 * rows)
    figure = Figure((width, height), layout=ConstrainedLayoutEngine(hspace=0.08, wspace=0.05))

    by_rank = [(n, label(g.settings)) for c in contests for n, g in enumerate(c.groups)]
    names = list(dict.fromkeys(name for _, name in sorted(by_rank)))
    # In the order of their names, so that a group keeps its colour as the ranks change.
    colours = dict(zip(sorted(names[: len(_COLOURS)]), _COLOURS, strict=False))
    for index, contest in enumerate(contests):
        panel = figure.add_subplot(rows, columns, index + 1)
        _panel(panel, contest, axis, smooth, colours)
        if index % columns == 0:
            panel.set_ylabel(_wrapped(_NAMES.get(metric, plain(metric)), 32))

    groups = [group for contest in contests for group in contest.groups]
    short = dict(zip((label(group.settings) for group in groups), labels(groups), strict=True))
    entries = {short[name]: colours[name] for name in names if name in colours}
    if others := len(names) - len(colours):
        entries[f"{others} more"] = _GREY
    room = int(width * 13)  # characters
    figure.legend(
        [Line2D([], [], color=colour, linewidth=2) for colour in entries.values()],
        [_wrapped(name, room) for name in entries],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),  # below, where it hides no curve and squeezes no panel
        borderaxespad=0,
        ncols=max(1, room // (max(map(len, entries)) + 6)),
    )
    return figure


def _panel(panel: Axes, contest: Contest, axis: Axis, smooth: int, colours: dict[str, str]) -> None:
    end = max(run.curve.over(axis)[-1] for group in contest.groups for run in group.runs)
    unit = 1
    if axis == "steps":
        panel.set_xlabel("Environment steps")
        panel.xaxis.set_major_formatter(lambda steps, _: brief(steps))
    else:
        name, unit = ("h", 3600) if end > 10_800 else ("min", 60) if end > 300 else ("s", 1)
        panel.set_xlabel(f"Training time ({name})")
    bands = []
    for group in reversed(contest.groups):  # the best on top
        runs = [Line(run.curve.over(axis), run.curve.values, run.finished) for run in group.runs]
        line = band(runs, smooth)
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
    if axis == "steps" and contest.step is not None:
        panel.axvline(contest.step, color=_GREY, linewidth=0.8, linestyle="--", zorder=0.9)
    panel.set_xlim(0, 1.01 * end / unit or 1)
    panel.locator_params(nbins=6, steps=[1, 2, 2.5, 5, 10])
    panel.set_title(_wrapped(title(contest), 40))


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=4, placeholder=" ...", break_on_hyphens=False)
