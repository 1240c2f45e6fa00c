"""Where a run goes, and who may write there."""

import json
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import pytest

from rlrun.run.directory import RunDirectory, new_folder
from tests.run.helpers import SERIAL_STEP, before_call, small
from tests.support import assert_same_run, cli, evaluate, files, refused, start, train
from tests.toys import file_of


def test_a_run_writes_its_own_folder_and_nothing_else():
    words = small(env="cartpole")
    run = train(*words)
    assert [path.name for path in Path().iterdir()] == ["runs"]
    assert run.name == "trpo-cartpole-1"
    names = {path.name.partition(".tfevents")[0] for path in run.iterdir()} - {".lock"}
    logs = {"progress.csv", "episodes.csv", "metrics", "run.log", "events.out"}
    assert names == {"config.yaml", "run.json", "checkpoints", *logs}
    record = json.loads((run / "run.json").read_text())
    assert (record["status"], record["format_version"]) == ("finished", 2)
    assert shlex.split(record["command"]) == ["rlrun", *words]
    assert {"rlrun", "torch", "mujoco"} <= set(record["versions"])


def test_launches_at_the_same_moment_get_separate_folders():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(new_folder, ["same"] * 40))) == 40


def test_the_name_stays_short_and_plain_whatever_the_command(monkeypatch):
    monkeypatch.setattr(
        gymnasium.envs.registration, "registry", registry := dict(gymnasium.registry)
    )
    monkeypatch.setattr(gymnasium, "registry", registry)
    name = "Team/" + "Long" * 30 + "-v5"
    entry = "gymnasium.envs.classic_control:CartPoleEnv"
    Path("named.py").write_text(f"import gymnasium\ngymnasium.register({name!r}, {entry!r})")
    run = train(*small(f"env.id=named.py:{name}", *["algo.discount=0.98765"] * 20))
    assert run.parent == Path("runs").resolve()
    assert run.name.startswith("trpo-Team-LongLong")
    assert len(run.name) < 45


@pytest.mark.long
@pytest.mark.parametrize(
    "folder",
    ["a b/c=d,e", "naïve 走 (1)", "it's [x] {y} #z", "-dash", "007", "back\\slash\\", "*?"],
)
def test_any_path_works(folder):
    result = cli(*small(f"run_dir={folder}", "n_epochs=1", env="cartpole"))
    assert Path(folder, "config.yaml").exists(), result.err
    evaluation = shlex.split(result.out.splitlines()[-1])
    assert cli(*evaluation[evaluation.index("eval") :]).status == 0
    assert train(f"resume={folder}/", "n_epochs=2") == Path(folder).resolve()
    train(*small(f"init_from={folder}", "n_epochs=1", env="cartpole"))


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    run = train(*small("run_dir=~/seed-${seed}", env="cartpole"))
    assert run == tmp_path / "home/seed-0"
    assert train("resume=~/seed-0", "n_epochs=3") == run


def test_a_moved_run_works_from_anywhere(monkeypatch):
    shutil.copy(file_of("Homing"), "mine.py")
    whole = train(*small("n_epochs=3"))
    run = train(*small("env.id=mine.py:Homing"))
    expected = evaluate(run)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    run.rename("moved")
    assert evaluate("moved") == expected
    assert_same_run(train("resume=moved", "n_epochs=3", "trust=true"), whole)


def test_the_same_run_dir_continues_the_same_run():
    run = train(*small("run_dir=run"))
    before = files(run)
    assert "has finished" in cli(*small("run_dir=run")).out
    assert files(run) == before
    assert_same_run(train(*small("run_dir=run", "n_epochs=4")), train(*small("n_epochs=4")))


def test_a_run_dir_that_holds_anything_else_is_refused():
    train(*small("run_dir=run"))
    assert "seed is 0 there, not 1" in refused(*small("run_dir=run", "seed=1"))
    assert "algo._target_" in refused(*small("run_dir=run", algo="vpg"))
    Path("notes").mkdir()
    Path("notes/thesis.tex").write_text("years of work")
    for folder in ("notes", "notes/thesis.tex", ".", "run/checkpoints"):
        assert "holds something else" in refused(*small(f"run_dir={folder}"))
    assert "Cannot write" in refused(*small("run_dir=notes/thesis.tex/run"))
    assert "Cannot write" in refused(*small(f"run_dir={'x' * 300}"))


def test_an_empty_run_dir_is_used():
    Path("run").mkdir()
    assert train(*small("run_dir=run")) == Path("run").resolve()


@pytest.mark.long
def test_a_second_process_is_kept_out(monkeypatch):
    whole, seen = train(*small()), []

    def intrude():
        process = start("resume=run", "trust=true")
        seen.extend([process.communicate()[1], process.returncode])

    before_call(SERIAL_STEP, 5, intrude, monkeypatch.setattr)
    assert_same_run(train(*small("run_dir=run")), whole)
    assert seen[1] == 2
    assert "Another process is training in run" in seen[0]


@pytest.mark.parametrize("name", ["config.yaml", "run.json"])
@pytest.mark.parametrize("content", ["", "{}", "[1", "\xff\0"])
def test_a_damaged_file_is_named(name, content):
    run = train(*small("n_epochs=1", env="cartpole"))
    (run / name).write_text(content, encoding="latin-1")
    for command in ([f"resume={run}"], ["eval", run]):
        assert f"{name} is damaged" in refused(*command)


def test_a_path_that_is_not_a_run_gets_the_nearest_one():
    train(*small("run_dir=all/one", env="cartpole"))
    for path in ("all", "all/one/checkpoints", "all/one/checkpoints/epoch_000002/networks.pt"):
        assert "Did you mean all/one?" in refused(f"resume={path}")
    for command in (["resume=none"], ["eval", "none"], small("init_from=none")):
        assert "There is no run at none" in refused(*command)


def test_a_config_reads_back_even_with_a_name_that_is_not_utf8():
    run = train(*small("n_epochs=1"))
    config = RunDirectory(run).config() | {"init_from": "caf\udce9"}
    RunDirectory(run).describe(config, {})
    assert RunDirectory(run).config() == config
