"""A run's figures outlast whatever is done to its CSV files, and TensorBoard follows a resume."""

import json
import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.plugins.hparams import metadata
from tensorboard.util.tensor_util import make_ndarray

from rlrun.sweep.job import Outcome
from tests.run.helpers import SERIAL_STEP, STEPS, before_call, small
from tests.support import ROOT, checkpoints, cli, column, files, table, train

LOGS = ["progress.csv", "episodes.csv"]
WORDS = small("checkpoint.every=1", "checkpoint.keep=all", env="cartpole")


def upside_down(text):
    header, *rows = text.splitlines(keepends=True)
    return "".join([header, *reversed(rows)])


EDITS = {
    "spreadsheet": lambda text: upside_down(text).replace(",", ";").encode("utf-16"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode("utf-8-sig"),
    "sorted": lambda text: upside_down(text).encode(),
    "one digit": lambda text: text.replace("\n1,96,", "\n1,69,").encode(),
    "cut": lambda text: text[: text.index("\n2,") + 5].encode(),
    "a note below": lambda text: f"{text}2nd best run".encode(),
    "a column": lambda text: text.replace("\n", ",7\n").encode(),
    "something else": lambda text: bytes(range(256)),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {n: train(*WORDS, f"n_epochs={n}", f"run_dir={folder / str(n)}") for n in (2, 3)}


@pytest.fixture
def run(models):
    return shutil.copytree(models[2], Path("run"))


def edit(run, how):
    """Returns what each of the user's files should be kept as."""
    for name in LOGS:
        (run / name).write_bytes(EDITS[how]((run / name).read_text()))
    return {name.replace(".", ".edited-1."): (run / name).read_bytes() for name in LOGS}


def kept(run):
    return {path.name: path.read_bytes() for path in run.glob("*.edited-*")}


def logs(run):
    return [table(run, name) for name in LOGS]


def resume(*words):
    result = cli(*words)
    assert result.status == 0, result.err
    return result.err


@pytest.mark.parametrize("how", EDITS)
def test_an_edit_is_kept_beside_the_true_figures(run, models, how):
    last = column(run, "return_recent")[-1]
    mine = edit(run, how)
    result = cli("report", run, "--json")
    assert json.loads(result.out)[0]["mean"] == float(Outcome(run, "return_recent")) == last
    assert "progress.csv has been changed" in result.err
    assert "kept as progress.edited-1.csv" in resume("resume=run", "n_epochs=3")
    assert (logs(run), kept(run)) == (logs(models[3]), mine)


def test_a_second_edit_does_not_replace_the_first(run):
    first = edit(run, "sorted")
    resume("resume=run", "n_epochs=3")
    edit(run, "cut")
    resume("resume=run", "n_epochs=4")
    assert first.items() < kept(run).items()


@pytest.mark.parametrize("pattern", ["*.csv", "metrics/*"])
def test_either_copy_is_enough(run, models, pattern):
    for path in run.glob(pattern):
        path.unlink()
    assert not resume("resume=run", "n_epochs=3")
    assert (logs(run), kept(run)) == (logs(models[3]), {})


def test_a_fork_gets_the_true_figures_and_leaves_the_edit_where_it_is(run, models):
    edit(run, "spreadsheet")
    before = files(run)
    assert not resume(f"resume={checkpoints(run)[0]}", "run_dir=fork", "n_epochs=3")
    assert (logs("fork"), kept(Path("fork")), files(run)) == (logs(models[3]), {}, before)


@pytest.mark.parametrize("how", ["spreadsheet", "one digit", "deleted"])
def test_an_edit_while_the_run_is_going(models, monkeypatch, how):
    run, mine = Path("run"), {}

    def meddle():
        if how == "deleted":
            (run / "progress.csv").unlink()
        else:
            mine.update(edit(run, how))

    before_call(SERIAL_STEP, 2 * STEPS + 5, meddle, monkeypatch.setattr)
    train(*WORDS, "n_epochs=3", "run_dir=run")
    assert (logs(run), kept(run)) == (logs(models[3]), mine)


@pytest.mark.parametrize("originals", [True, False])
def test_rows_ahead_of_the_checkpoint_are_no_edit(originals):
    """The third epoch brings a new column."""
    words = small("checkpoint.every=1", "checkpoint.keep=all", "n_epochs=3", env="Counting")
    run = train(*words)
    assert [row["info/late"] for row in table(run)] == ["", "", "2.5"]
    returns = column(run, "return_recent")
    shutil.rmtree(checkpoints(run)[-1])
    for name in LOGS:
        with (run / name).open("a") as file:
            file.write("4,38\0\0")
    if not originals:
        shutil.rmtree(run / "metrics")
    assert ".csv" not in resume(f"resume={run}", "trust=true")
    assert (column(run, "return_recent"), kept(run)) == (returns, {})


@pytest.mark.parametrize(
    "how", ["spreadsheet", "decimal commas", "sorted", "a column", "a note below"]
)
def test_the_sound_rows_of_an_earlier_release_are_adopted(how):
    untouched, run = (shutil.copytree(ROOT / "tests/stored/0.2.0/ppo", Path(n)) for n in "ab")
    mine = edit(run, how)
    for folder in (untouched, run):
        resume(f"resume={folder}", "n_epochs=3")
    assert (logs(run), kept(run), kept(untouched)) == (logs(untouched), mine, {})


def loaders(run):
    """That of scripts, and that of `tensorboard --load_fast=false`."""
    modules = event_accumulator, plugin_event_accumulator
    return [module.EventAccumulator(str(run)).Reload() for module in modules]


def assert_shows(pair, values):
    old, new = (loader.Reload() for loader in pair)
    for points in (
        [(event.step, event.value) for event in old.Scalars("kl")],
        [(event.step, make_ndarray(event.tensor_proto).item()) for event in new.Tensors("kl")],
    ):
        assert points == [(96 * n, pytest.approx(value)) for n, value in enumerate(values, 1)]


def test_tensorboard_shows_each_step_once_whether_it_was_started_before_a_resume_or_after(run):
    watching, slow, first = loaders(run), loaders(run), column(run, "kl")
    shutil.rmtree(checkpoints(run)[-1])
    for words in (["n_epochs=3", "algo.max_kl_step=0.001"], ["n_epochs=4"]):
        resume("resume=run", *words)
        assert_shows(watching, column(run, "kl"))
    assert column(run, "kl")[1] != first[1]
    assert_shows(slow, column(run, "kl"))
    assert_shows(loaders(run), column(run, "kl"))


def test_where_rows_are_lost_their_events_and_the_users_file_are_kept(run):
    watching, first = loaders(run), column(run, "kl")
    shutil.rmtree(run / "metrics")  # as in a run from before 0.3.0
    mine = edit(run, "something else")
    assert "progress.csv has lost 2 of its rows" in resume("resume=run", "n_epochs=3")
    assert not resume("resume=run", "n_epochs=4")
    assert (column(run, "epoch"), kept(run)) == ([3, 4], mine)
    assert_shows(watching, first + column(run, "kl"))
    assert_shows(loaders(run), first + column(run, "kl"))
    resume(f"resume={checkpoints(run)[1]}", "run_dir=fork", "n_epochs=3")
    assert column("fork", "epoch") == [3]


def test_tensorboard_is_told_no_secret(run):
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"swept": {"env.kwargs.token": "hunter2"}}))
    resume("resume=run", "n_epochs=3")
    (content,) = loaders(run)[0].PluginTagToContent("hparams").values()
    settings = metadata.parse_session_start_info_plugin_data(content).hparams
    assert settings["env.kwargs.token"].string_value == "***"
