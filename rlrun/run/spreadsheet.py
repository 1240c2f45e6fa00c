"""Reading a CSV file that a spreadsheet may have saved again, in the manner of its country."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

_DECIMAL = re.compile(r"-?[\d.]*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


def opened(path: Path) -> TextIO:
    with path.open("rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace", newline="")


def delimiter(text: str) -> str:
    return first[0] if (first := re.search("[,;\t]", text)) else ","


def have_decimal_commas(cells: Iterable[str]) -> bool:
    return any(_DECIMAL.fullmatch(c) and not _THOUSANDS.fullmatch(c) for c in map(str.strip, cells))


def plain_number(cell: str, decimal_comma: bool) -> str:
    """As Python writes it."""
    cell = cell.strip()
    return cell.replace(".", "").replace(",", ".") if decimal_comma else cell.replace(",", "")
