"""Logs as running jobs leave them, and as spreadsheets leave those of runs before 0.3.0."""

from pathlib import Path

import numpy as np
import pytest

from rlrun.errors import InputError
from rlrun.run.progress import Progress

CLEAN = "epoch,steps,time/elapsed,score\n1,4000,0.5,\n2,8000,1.25,-21.5\n3,12000,2.5,1234.5\n"
POINTS = [(8000, 1.25, -21.5), (12000, 2.5, 1234.5)]


def points(content, finished=True):
    Path("progress.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    progress = Progress.read(Path("progress.csv"), finished=finished)
    rows = progress.columns(["steps", "time/elapsed", "score"])
    return [tuple(row) for row in rows if np.isfinite(row).all()]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("epoch", "époque").encode("cp1252"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
        CLEAN.replace("12000", "1.20E+04").replace("1234.5", '"1,234.5"'),
        CLEAN.replace("0.5,", "0.5") + ",,,\n\n",
        "\n".join([CLEAN.split()[0], *reversed(CLEAN.split()[1:])]),
        CLEAN + "4,16000,3.5,nan\n",
    ],
)
def test_a_file_as_it_is_really_saved_reads_like_a_clean_one(content):
    assert points(content) == POINTS


def test_a_file_cut_at_any_byte_gives_its_whole_rows_and_no_wrong_value():
    for length in range(CLEAN.index("\n"), len(CLEAN) + 1):
        whole_rows = max(0, CLEAN[:length].count("\n") - 2)
        assert points(CLEAN[:length], finished=False) == POINTS[:whole_rows]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        bytes(range(256)) * 9,
        CLEAN.replace("-21.5", "#VALUE!"),
        CLEAN.replace("time/elapsed", "time"),
        CLEAN.replace("00,1.25,-21.5", ""),
        CLEAN.replace("-21.5\n", "-2"),
    ],
)
def test_damage_is_named(content):
    with pytest.raises(InputError, match=r"progress\.csv is damaged"):
        points(content)
