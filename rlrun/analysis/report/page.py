"""The whole report as one HTML file, which runs no script and fetches nothing."""

from collections.abc import Iterable
from html import escape

from rlrun.analysis.report.figure import draw
from rlrun.analysis.report.groups import Contest
from rlrun.analysis.report.text import columns, labels, measure, notes, plain, rows, title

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
"""


def as_page(contests: list[Contest], metric: str, smooth: int, skipped: list[str]) -> bytes:
    by_steps, by_time = (
        draw(contests, metric, "steps", smooth, "svg").decode(),
        draw(contests, metric, "time", smooth, "svg").decode(),
    )
    parts = [
        _element(
            "p",
            "Lines are means over seeds, bands are 95% intervals, and a line is dotted where only "
            "some seeds have got that far.",
        ),
        '<div class="curves">',
        *(svg[svg.index("<svg") :] for svg in (by_steps, by_time)),
        "</div>",
    ]
    for contest in contests:
        parts += [_element("h2", title(contest)), _element("p", f"By {measure(contest, metric)}.")]
        parts.append(_table(columns(contest), rows(contest)))
        parts += [_element("p", note) for note in notes(contest)]
        parts.append(f"<details><summary>Each run</summary>{_each_run(contest, metric)}</details>")
    if skipped:
        parts += [_element("h2", "Skipped"), *(_element("p", reason) for reason in skipped)]
    return (_HEAD + "\n".join(parts) + "\n</html>\n").encode()


def _each_run(contest: Contest, metric: str) -> str:
    names = labels(contest.groups)
    cells = [
        [
            str(rank) if group.ranked else "-",
            f"{run.path} ({names[rank - 1]})",
            str(run.seed),
            f"{curve.values[-1]:,.5g}",
            f"{curve.steps[-1]:,.0f}",
            "yes" if run.finished else "no",
        ]
        for rank, group in enumerate(contest.groups, 1)
        for run, curve in zip(group.runs, group.curves, strict=True)
    ]
    return _table(["#", "run", "seed", metric, "steps", "finished"], cells)


def _table(header: Iterable[str], body: Iterable[Iterable[str]]) -> str:
    lines = [[_element("th", name) for name in header]]
    lines += [[_element("td", cell) for cell in row] for row in body]
    inside = "\n".join(f"<tr>{''.join(line)}</tr>" for line in lines)
    return f'<div class="table"><table>{inside}</table></div>'


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(plain(text))}</{tag}>"
