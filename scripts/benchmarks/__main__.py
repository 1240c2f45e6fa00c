"""Run the named benchmarks, or all, and print a table for each. Exits 1 if a target is missed."""

import argparse
import importlib
import os
import pkgutil
import sys
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

NAMES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("jobs"))])]


def main() -> int:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no {unknown.pop()}; choose from {', '.join(NAMES)}")

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before the start")
    missed = False
    for name in options.names or NAMES:
        print(f"Running {name}...", flush=True)
        table = Table(name, "Measured", "Target", box=box.MARKDOWN)
        try:
            for finding in importlib.import_module(f"benchmarks.jobs.{name}").run(options.repeats):
                table.add_row(finding.what, finding.measured, finding.verdict)
                missed |= not finding.met
        finally:  # a failure or Ctrl-C keeps what was measured
            Console(width=120).print(table)
    return int(missed)


sys.exit(main())
