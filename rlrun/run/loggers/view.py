"""The live view of a run: a chart of its return, and the figures by which to judge it."""

import math
from collections.abc import Sequence

import numpy as np
from rich.columns import Columns
from rich.text import Text

from rlrun.run.messages import abbreviate, number, printable
from rlrun.types import Metrics

_ROWS, _MARGIN = 7, 12  # lines of the chart, and columns of its axis
_BLOCKS = " ▁▂▃▄▅▆▇█"
_MOST_PARTS = 8
_FIGURES = {
    "length": "length_mean",
    "KL": "kl",
    "entropy": "entropy",
    "action spread": "action_spread",
    "value loss": "value_loss",
    "explained variance": "explained_variance",
    "critic loss": "critic_loss",
    "loss": "loss",
    "Q": "q_mean",
    "temperature": "temperature",
    "epsilon": "epsilon",
    "eval length": "eval/length_mean",
    "eval success": "eval/success_rate",
}


def chart(steps: Sequence[float], values: Sequence[float], width: int) -> list[str]:
    """Lines of exactly `width` characters, with the values at the left and the steps below."""
    room, x, y = max(width - _MARGIN, 1), np.array(steps), np.array(values)
    if len(x) > room:  # each column is the mean of its share
        x, y = (np.array([part.mean() for part in np.array_split(each, room)]) for each in (x, y))
    at = (np.arange(room) + 1) / room * steps[-1]
    columns, low, high = np.interp(at, x, y), y.min(), y.max()
    eighths = 1 + np.rint((columns - low) / (high - low or 1) * (8 * _ROWS - 1)).astype(int)
    labels = {0: low, _ROWS // 2: low / 2 + high / 2, _ROWS - 1: high} if high > low else {0: low}
    lines = [
        (f"{number(labels[row]):>10} ┤" if row in labels else f"{'':>10} │")
        + "".join(_BLOCKS[min(max(n - 8 * row, 0), 8)] for n in eighths)
        for row in reversed(range(_ROWS))
    ]
    end, middle = f"{abbreviate(steps[-1])} steps", abbreviate(steps[-1] / 2)
    ticks = "0".ljust(room // 2 - len(middle) // 2) + middle if room > 40 else "0"
    ticks = (ticks.ljust(room - len(end)) + end)[-room:]
    return [*lines, f"{'return':>10} └" + "─" * room, " " * _MARGIN + ticks]


def with_spread(row: Metrics, n_values: int) -> Metrics:
    """The geometric mean of the deviations of a Gaussian with that entropy, over `n_values`."""
    if not n_values or "entropy" not in row:
        return row
    log_spread = row["entropy"] / n_values - math.log(2 * math.pi * math.e) / 2
    return row | {"action_spread": math.exp(min(log_spread, 100))}


def figures(row: Metrics) -> list[Columns]:
    """Those of learning, and then the largest sums over an episode of the numbers in `info`."""
    own = {label: row[name] for label, name in _FIGURES.items() if name in row}
    sums = {n.removeprefix("info_sum/"): x for n, x in row.items() if n.startswith("info_sum/")}
    for flag in ("success", "is_success"):  # shown as the success rate
        sums.pop(flag, None)
    largest = sorted(sums, key=lambda name: ("reward" not in name, -abs(sums[name])))
    parts = {f"Σ {name}": sums[name] for name in sorted(largest[:_MOST_PARTS])}
    return [
        Columns(
            [Text.assemble((f"{printable(k)[:40]} ", "dim"), number(x)) for k, x in shown.items()],
            padding=(0, 2),
        )
        for shown in (own, parts)
        if shown
    ]
