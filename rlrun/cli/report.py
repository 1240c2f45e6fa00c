"""`rlrun report`: ranking runs, and drawing their learning curves."""

import argparse
import logging
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

from rlrun.analysis.output import check_output
from rlrun.analysis.report import papers, tables
from rlrun.analysis.report.aggregate import Aggregate, aggregate, read_scales
from rlrun.analysis.report.groups import Ranking, rank
from rlrun.analysis.report.names import Names
from rlrun.analysis.report.runs import one_line, read_runs, warn_skipped
from rlrun.cli.parser import Parser, path
from rlrun.errors import InputError
from rlrun.files import write_whole
from rlrun.run.messages import showing_messages

log = logging.getLogger(__name__)

_KINDS = [".png", ".svg", ".pdf", ".html", ".csv", ".tex", ".md"]


def _options(words: list[str]) -> argparse.Namespace:
    parser = Parser("rlrun report", description="Rank runs, grouped by settings, over seeds.")
    add = parser.add_argument
    add("paths", metavar="DIR", type=path, nargs="+", help="a run, or runs at any depth")
    add("--metric", metavar="NAME", action="append", help="a column of progress.csv; may repeat")
    add("--lowest-first", action="store_true", help="for a metric that is better when lower")
    add("--together", action="store_true", help="rank variants of an environment in one panel")
    add("--scores", metavar="FILE", type=path, help="YAML: the scores that count as 0 and 1")
    add("--out", metavar="FILE", type=path, action="append", default=[], help=" ".join(_KINDS))
    add("--x", choices=["steps", "time"], default="steps", help="what the curves are drawn over")
    add("--smooth", metavar="N", type=int, default=1, help="average the curves over N rows")
    add("--title", metavar="TEXT", type=one_line, help="of the figure")
    add("--size", metavar="WxH", type=_size, help="of the figure, in inches, such as 5.5x2")
    add("--label", metavar=("OLD", "NEW"), nargs=2, action="append", default=[], help="a name")
    add("--json", action="store_true", help="print the groups as JSON")
    options = parser.options(words)
    if options.smooth < 1:
        raise InputError(
            f"--smooth is a number of rows, so it must be 1 or more, not {options.smooth}."
        )
    for file in options.out:
        check_output(file, _KINDS)
    return options


def _size(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"(\d+\.?\d*)[x,](\d+\.?\d*)", text.lower())
    if not (found and all(1 <= float(side) <= 40 for side in found.groups())):
        raise argparse.ArgumentTypeError("give a width and a height of 1 to 40 inches, as in 5.5x2")
    return float(found[1]), float(found[2])


def main(words: list[str]) -> None:
    options = _options(words)
    metrics, lowest = list(dict.fromkeys(options.metric or ["return_recent"])), options.lowest_first
    scales, names = options.scores and read_scales(options.scores), Names.given(options.label)
    rankings: list[Ranking] = []
    skipped: list[str] = []
    with showing_messages(), redirect_stdout(sys.stderr):
        for metric in metrics:
            runs, unread = read_runs(options.paths, metric)
            own, copies = rank(runs, metric, lowest_first=lowest, together=options.together)
            warn_skipped(copies)
            if not rankings:
                overall = aggregate(own, scales, lowest=lowest)
            rankings += own
            skipped += [reason for reason in unread + copies if reason not in skipped]
        names.check(rankings)
        contents = [_content(f, rankings, overall, names, options, skipped) for f in options.out]
        for file, content in zip(options.out, contents, strict=True):
            write_whole(file, content)
            log.info("Wrote %s", file)
    if options.json:
        print(tables.as_json(rankings, overall))
    else:
        tables.print_tables(rankings, overall)


def _content(
    file: Path,
    rankings: list[Ranking],
    overall: list[Aggregate],
    names: Names,
    options: argparse.Namespace,
    skipped: list[str],
) -> bytes:
    kind = file.suffix.lower().removeprefix(".")
    if kind == "csv":
        return tables.as_csv(rankings, overall)
    if kind in ("tex", "md"):
        return (papers.as_latex if kind == "tex" else papers.as_markdown)(rankings, overall, names)

    from rlrun.analysis.report.figure import Look, as_page, draw  # only now is it worth the wait

    shape = {"title": options.title, "size": options.size}
    look = Look(axis=options.x, smooth=options.smooth, names=names, **shape)
    if kind == "html":
        return as_page(rankings, overall, look, skipped)
    return draw(rankings, look, kind)
