"""`rlrun report`: ranking runs, and drawing their learning curves."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

from rlrun.analysis.output import check_output
from rlrun.analysis.report import tables
from rlrun.analysis.report.groups import Ranking, rank
from rlrun.analysis.report.runs import read_runs, warn_skipped
from rlrun.errors import InputError
from rlrun.files import write_whole
from rlrun.run.messages import showing_messages

log = logging.getLogger(__name__)


def report(
    paths: list[Path],
    *,
    metric: str,
    lowest_first: bool,
    out: list[Path],
    x: str,
    smooth: int,
    as_json: bool,
) -> None:
    if smooth < 1:
        raise InputError(f"--smooth is a number of rows, so it must be 1 or more, not {smooth}.")
    for path in out:
        check_output(path, [".png", ".svg", ".pdf", ".html", ".csv"])
    with showing_messages(), redirect_stdout(sys.stderr):
        runs, skipped = read_runs(paths, metric)
        rankings, copies = rank(runs, metric, lowest_first=lowest_first)
        warn_skipped(copies)
        contents = [_content(path, rankings, x, smooth, skipped + copies) for path in out]
        for path, content in zip(out, contents, strict=True):
            write_whole(path, content)
            log.info("Wrote %s", path)
    if as_json:
        print(tables.as_json(rankings))
    else:
        tables.print_tables(rankings)


def _content(path: Path, rankings: list[Ranking], x: str, smooth: int, skipped: list[str]) -> bytes:
    kind = path.suffix.lower().removeprefix(".")
    if kind == "csv":
        return tables.as_csv(rankings)

    from rlrun.analysis.report.figure import as_page, draw  # only now is matplotlib worth the wait

    return as_page(rankings, smooth, skipped) if kind == "html" else draw(rankings, x, smooth, kind)
