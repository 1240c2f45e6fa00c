"""`rlrun report`: ranking runs, and drawing their learning curves."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

from rlrun.analysis.output import check_output
from rlrun.analysis.report import tables
from rlrun.analysis.report.groups import Ranking, rank
from rlrun.analysis.report.runs import read_runs, warn_skipped
from rlrun.cli.parser import Parser, path
from rlrun.errors import InputError
from rlrun.files import write_whole
from rlrun.run.messages import showing_messages

log = logging.getLogger(__name__)


def main(words: list[str]) -> None:
    parser = Parser("rlrun report", description="Rank runs, grouped by settings, over seeds.")
    add = parser.add_argument
    add("paths", metavar="DIR", type=path, nargs="+", help="a run, or runs at any depth")
    add(
        "--metric",
        metavar="NAME",
        default="return_recent",
        help="a column of progress.csv; the default is return_recent",
    )
    add("--lowest-first", action="store_true", help="for a metric that is better when lower")
    add(
        "--out",
        metavar="FILE",
        type=path,
        action="append",
        default=[],
        help="curves as .png, .svg or .pdf, a page as .html, or the table as .csv; may repeat",
    )
    add("--x", choices=["steps", "time"], default="steps", help="what the curves are drawn over")
    add("--smooth", metavar="N", type=int, default=1, help="average the curves over N rows")
    add("--json", action="store_true", help="print the groups as JSON")
    options = parser.options(words)
    metric, out, x, smooth = options.metric, options.out, options.x, options.smooth
    if smooth < 1:
        raise InputError(f"--smooth is a number of rows, so it must be 1 or more, not {smooth}.")
    for file in out:
        check_output(file, [".png", ".svg", ".pdf", ".html", ".csv"])
    with showing_messages(), redirect_stdout(sys.stderr):
        runs, skipped = read_runs(options.paths, metric)
        rankings, copies = rank(runs, metric, lowest_first=options.lowest_first)
        warn_skipped(copies)
        contents = [_content(file, rankings, x, smooth, skipped + copies) for file in out]
        for file, content in zip(out, contents, strict=True):
            write_whole(file, content)
            log.info("Wrote %s", file)
    if options.json:
        print(tables.as_json(rankings))
    else:
        tables.print_tables(rankings)


def _content(file: Path, rankings: list[Ranking], x: str, smooth: int, skipped: list[str]) -> bytes:
    kind = file.suffix.lower().removeprefix(".")
    if kind == "csv":
        return tables.as_csv(rankings)

    from rlrun.analysis.report.figure import as_page, draw  # only now is matplotlib worth the wait

    return as_page(rankings, smooth, skipped) if kind == "html" else draw(rankings, x, smooth, kind)
