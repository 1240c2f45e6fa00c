"""What the CSV files, TensorBoard and the screen say."""

import csv
import os
import pty
import re
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlrun.run.loggers.view import chart, figures
from rlrun.run.messages import printable
from tests.run.helpers import small
from tests.support import assert_same_run, cli, column, start, table, train


def test_returns_are_raw_and_blank_until_an_episode_ends():
    scaling = ["env.normalize_reward=true", "env.reward_scale=7"]
    run = train(*small("env.kwargs.length=40", *scaling, env="Counting"))
    names = ["epoch", "steps", "return_mean", "length_mean", "return_recent"]
    assert [[row[name] for name in names] for row in table(run)] == [
        ["1", "96", "", "", ""],
        ["2", "192", "40.0", "40.0", "40.0"],
    ]
    episode = {"epoch": "2", "steps": "192", "return": "40.0", "length": "40"}
    assert table(run, "episodes.csv") == [episode] * 3


def test_the_recent_return_is_that_of_the_last_hundred_episodes():
    run = train(*small("batch_size=1500"))
    returns = [float(row["return"]) for row in table(run, "episodes.csv")]
    assert len(returns) > 100
    assert column(run, "return_recent")[-1] == pytest.approx(fmean(returns[-100:]))


def test_a_figure_that_appears_in_epoch_3_gets_a_column():
    run = train(*small("n_epochs=4", env="Counting"))
    assert [row["info/late"] for row in table(run)] == ["", "", "2.5", "2.5"]


def test_a_sparse_row_covers_the_epochs_since_the_last():
    dense, sparse = (train(*small("n_epochs=4", f"log.every={n}")) for n in (1, 4))
    returns = [float(row["return"]) for row in table(dense, "episodes.csv")]
    assert column(sparse, "return_mean") == [pytest.approx(fmean(returns))]
    assert column(sparse, "kl") == [pytest.approx(fmean(column(dense, "kl")))]
    assert table(sparse, "episodes.csv") == table(dense, "episodes.csv")


def test_tensorboard_has_the_figures_of_the_csv_and_the_clock_goes_on_after_a_resume():
    run = train(*small())
    train(f"resume={run}", "n_epochs=4", "trust=true")
    board = EventAccumulator(str(run)).Reload()
    with (run / "progress.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in rows[0]:
        cells = {int(row["steps"]): float(row[name]) for row in rows if row[name]}
        events = board.Scalars(name) if cells else []
        assert [event.step for event in events] == list(cells)
        assert [event.value for event in events] == pytest.approx(list(cells.values()))
    elapsed = [float(row["time/elapsed"]) for row in rows]
    assert elapsed == sorted(elapsed)


def test_a_csv_saved_by_a_spreadsheet_or_torn_by_a_crash_still_resumes():
    run = train(*small())
    text = (run / "progress.csv").read_text()
    (run / "progress.csv").write_text(
        "\ufeff" + text.replace("\n", "\r\n") + "3,28\0\0", newline=""
    )
    train(f"resume={run}", "n_epochs=3", "trust=true")
    assert_same_run(run, train(*small("n_epochs=3")))


def test_a_pipe_gets_plain_lines_that_the_log_repeats():
    lines = cli(*small("run_dir=run", env="cartpole")).out.splitlines()
    assert lines[0].startswith("Training trpo on CartPole-v1 for 2 epochs")
    assert lines[2:4] == ["Tuned overlay: none.", "Writing to run"]
    assert re.fullmatch(r" 100%  epoch 2  steps 192  return [\d.]+  .* left", lines[-3])
    log = Path("run/run.log").read_text()
    assert all(line in log and line.isprintable() for line in lines)


@pytest.mark.long
def test_a_terminal_gets_a_bar_and_a_curve_and_its_cursor_back():
    ours, theirs = pty.openpty()
    terminal = {"TERM": "xterm", "COLUMNS": "80", "PYTHONUTF8": "1"}
    process = start(*small(), stdout=theirs, env=os.environ | terminal)
    os.close(theirs)
    screen = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    text = screen.decode()
    assert all(part in text for part in ("━━━", "100%", "│", "█", "epoch 2", "192 steps", "KL"))
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l")


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=200), st.integers(13, 200))
def test_any_chart_fills_its_width(values, width):
    lines = chart(range(1, len(values) + 1), values, width)
    assert {len(line) for line in lines} == {width}


def test_text_cannot_command_the_terminal():
    assert printable("é\x1b[2J\r\udcff\n") == "é\\x1b[2J\\r\\udcff\n"


def test_a_flag_of_success_is_no_part_of_the_reward():
    [parts] = figures({"info_sum/is_success": 1.0, "info_sum/reward_run": 2.5})
    assert [text.plain.rsplit(" ", 1)[0] for text in parts.renderables] == ["Σ reward_run"]
