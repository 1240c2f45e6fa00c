import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from rlrun.config import plugins
from rlrun.run.messages import number
from rlrun.sweep.record import SweepRecord, resumed_sweep
from tests.run.helpers import SERIAL_STEP, STEPS, before_call, small
from tests.support import ROOT, assert_same_run, cli, column, files, refused, train
from tests.toys import file_of


def jobs(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.is_dir())


def interrupt_in(run):
    if Path(run).exists():
        signal.raise_signal(signal.SIGINT)


@pytest.mark.long
def test_two_of_four_jobs_fail_and_the_others_equal_standalone_runs():
    words = small(algo="vpg", env="GlobalNoise")
    result = cli("-m", *words, "algo.lr=1e6,0.01", "seed=0,1", "run_dir=sweep")
    assert result.status == 1
    summary = result.err.partition("2 of 4 jobs failed:")[2]
    rows = {words[0]: words[1:] for words in map(str.split, result.out.splitlines()) if words}
    for seed in (0, 1):
        assert rows[f"lr-1000000.0_seed-{seed}"][0] == "failed"
        status, steps, _, score = rows[f"lr-0.01_seed-{seed}"]
        assert (status, steps) == ("finished", "192")
        assert score == number(column(f"sweep/lr-0.01_seed-{seed}", "return_recent")[-1])
        assert f"lr-1000000.0_seed-{seed}: The update diverged" in summary
        assert_same_run(f"sweep/lr-0.01_seed-{seed}", train(*words, "algo.lr=0.01", f"seed={seed}"))


@pytest.mark.long
def test_the_same_sweep_again_skips_what_has_finished():
    words = ["-m", *small("run_dir=a sweep, é=1")]
    folder = train(*words, "algo=vpg,trpo")
    assert jobs(folder) == ["trpo", "vpg"]
    before = files(folder / "vpg")
    assert train(*words, "algo=vpg,trpo,ppo") == folder
    assert files(folder / "vpg") == before
    assert jobs(folder) == ["ppo", "trpo", "vpg"]
    assert "other than a sweep" in refused(*words, "run_dir=.")


@pytest.mark.long
def test_values_that_clean_to_the_same_name_get_short_separate_folders():
    names = ["x" * 200 + " 1", "x" * 200 + "-1"]
    for length, name in enumerate(names, 3):
        Path(name).write_text(str(length))  # a relative path, read by the environment
    files_swept = "env.kwargs.file=" + ",".join(f"'{name}'" for name in names)
    folder = train("-m", *small(files_swept, "n_epochs=1", env="Counting"))
    assert folder == Path("runs/sweep-1").resolve()
    assert all(len(name) < 80 for name in jobs(folder))
    assert sorted(column(folder / name, "length_mean") for name in jobs(folder)) == [[3], [4]]


@pytest.mark.long
def test_a_sweep_over_environments_gives_each_its_overlay():
    folder = train("-m", "algo=trpo", "env=swimmer,point", "n_epochs=1", "batch_size=16")
    assert jobs(folder) == ["point", "swimmer"]
    assert "discount: 0.9999\n" in (folder / "swimmer/config.yaml").read_text()
    assert "discount: 0.99\n" in (folder / "point/config.yaml").read_text()
    assert "Choose env=NAME" in refused("-m", "seed=0,1")


@pytest.mark.long
def test_a_key_of_every_swept_choice_may_be_set():
    words = small("algo.cg_iterations=2", "n_epochs=1")
    assert jobs(train("-m", *words, "algo=trpo,tnpg")) == ["tnpg", "trpo"]
    assert "no key algo.cg_iterations" in refused("-m", *words, "algo=trpo,ppo")


@pytest.mark.long
def test_a_choice_that_the_command_implies_is_not_in_a_jobs_name():
    words = small("experiment=trpo_cartpole", "n_epochs=1", "seed=0,1", algo="nop", env="cartpole")
    folder = train("-m", *words)  # with no baseline, though the recipe chooses one
    assert jobs(folder) == ["seed-0", "seed-1"]


@pytest.mark.long
def test_a_sweep_may_leave_the_recipe_out():
    folder = train("-m", *small("experiment=null,trpo_swimmer", "n_epochs=1", env="cartpole"))
    assert jobs(folder) == ["no-experiment", "trpo_swimmer"]


@pytest.mark.long
def test_a_stopped_sweep_goes_on_with_the_command_that_it_prints(monkeypatch):
    words = small()
    with monkeypatch.context() as patch:
        before_call(SERIAL_STEP, 5, lambda: interrupt_in("é, a=b/seed-1"), patch.setattr)
        result = cli("-m", *words, "seed=0,1,2", "run_dir=é, a=b")
    assert result.status == 130
    rows = [line.split()[:2] for line in result.out.splitlines() if line.startswith("seed-")]
    assert rows == [["seed-0", "finished"], ["seed-1", "stopped"], ["seed-2", "not"]]
    *_, resume, trust = shlex.split(result.err.splitlines()[-1])
    assert "walks.py" in refused(resume)
    assert cli(resume, trust).status == 0
    assert_same_run("é, a=b/seed-1", train(*words, "seed=1"))


@pytest.mark.long
def test_a_resume_may_extend_a_moved_sweep_but_not_make_it_another():
    train("-m", *small("n_epochs=1", "seed=0,1", env="cartpole")).rename("moved")
    assert "holds another run" in refused("resume=moved", "policy.hidden_sizes=[8]")
    assert "algo.discount is not one" in refused("resume=moved", "algo.discount=0.9,0.8")
    assert "seed is one" in refused("resume=moved", "seed=0")
    assert "Did you mean n_epochs" in refused("resume=moved", "n_epoch=2")
    assert cli("resume=moved", "checkpoint.every=3").out.count("Skipping") == 2
    train("resume=moved", "total_steps=192", "seed=0,1,2")
    assert [column(f"moved/{job}", "epoch") for job in jobs("moved")] == [[1, 2]] * 3
    assert cli("resume=moved").out.count("Skipping") == 3


@pytest.mark.parametrize(
    "word",
    [
        "env.id=mine.py:Env",
        "env.wrappers=[mine.Wrapper]",
        "algo._target_=mine.Algo",
        "+hydra.callbacks.a._target_=mine.Callback",
        "hydra.searchpath=[mine]",
        "experiment=../../mine",
        "seed=${oc.env:HOME}",
    ],
)
def test_a_saved_command_that_could_run_other_code_needs_trust(word):
    Path("sweep").mkdir()
    record = {"config_name": "config", "config_dir": None, "overrides": ["env=point", word]}
    Path("sweep/sweep.json").write_text(json.dumps(record))
    assert repr(word) in refused("resume=sweep")


def test_a_damaged_record_is_named():
    Path("sweep").mkdir()
    Path("sweep/sweep.json").write_text('{"overrides": 3')
    assert "sweep.json is damaged" in refused("resume=sweep")


@pytest.mark.long
def test_the_settings_that_vary_reach_tensorboard_and_outlast_a_resume():
    words = ["policy.hidden_sizes=[4],[4,4]", "algo.discount=choice(0.9)", "n_epochs=1"]
    folder = train("-m", *small(*words, env="cartpole"))
    run = train(f"resume={max(folder.glob('*-4-4*'), key=lambda p: len(p.name))}", "n_epochs=2")
    (content,) = EventAccumulator(str(run)).Reload().PluginTagToContent("hparams").values()
    settings = metadata.parse_session_start_info_plugin_data(content).hparams
    assert set(settings) == {"policy.hidden_sizes", "algo.discount"}
    assert settings["policy.hidden_sizes"].string_value == "[4,4]"
    assert settings["algo.discount"].number_value == 0.9


def test_a_sweep_that_lacks_something_says_what_to_add(monkeypatch):
    monkeypatch.setitem(plugins._EXTRAS, "hydra/launcher/absent", "joblib")
    assert "pip install 'hydra-joblib-launcher" in refused("-m", *small("hydra/launcher=absent"))
    assert "add eval.every" in refused("-m", *small("objective=eval/return_mean"))
    assert "needs hydra/sweeper=optuna" in refused("-m", *small("algo.discount=interval(0.5,1)"))


@pytest.mark.long
def test_a_sweep_that_is_killed_half_way_and_run_again_equals_standalone_runs():
    size = ["env=cartpole", "n_epochs=3", "batch_size=96", "sampler.n_envs=3", "checkpoint.every=1"]
    words = ["-m", "algo=ppo,trpo", "seed=0,1,2", *size, "run_dir=S"]
    script = f"""
import os, time, rlrun
from tests.run.helpers import before_call

def kill_the_sweep():
    if os.path.exists("S/trpo_seed-0"):
        os.kill(os.getppid(), 9)
        time.sleep(600)

before_call({SERIAL_STEP!r}, {STEPS + 5}, kill_the_sweep)
rlrun.train({words})
"""
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    killed = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
    assert killed.returncode == -9
    assert column("S/trpo_seed-0", "epoch") == [1]
    assert cli(*words).out.count("Skipping") == 3
    for algo in ("ppo", "trpo"):
        for seed in range(3):
            assert_same_run(f"S/{algo}_seed-{seed}", train(f"algo={algo}", f"seed={seed}", *size))


@pytest.mark.long
def test_words_for_the_jobs_that_are_left_pass_over_the_finished_ones():
    train("-m", *small("seed=choice(0)", "run_dir=S", env="cartpole"))
    before = files(Path("S/seed-0"))
    result = cli("resume=S", "seed=0,1", "stop.minutes=30", "threads=2", "eval.every=9")
    assert result.status == 0, result.err
    assert "It keeps threads=1, eval.every=null, stop.minutes=null." in result.out
    assert column("S/seed-1", "epoch") == [1, 2]
    result = cli("resume=S", "n_epochs=1")
    assert (result.status, result.out.count("It keeps n_epochs=2")) == (0, 2), result.err
    assert cli("resume=S", "n_epochs=2", "sampler=process").out.count("Skipping") == 2
    result = cli("resume=S", "sampler=local", "algo.discount=0.5")
    assert result.status == 1
    assert "seed-0 has ended, and algo.discount is" in result.err
    assert files(Path("S/seed-0")) == before


@pytest.mark.long
def test_a_job_that_a_rule_ended_goes_on_only_once_the_rule_allows():
    train("-m", *small("seed=choice(0)", "stop.minutes=1e-9", "run_dir=S", env="cartpole"))
    assert "It keeps stop.minutes=1e-09" in cli("resume=S", "stop.minutes=2e-9").out
    train("resume=S", "stop.minutes=null")
    assert column("S/seed-0", "epoch") == [1, 2]


@pytest.mark.long
def test_an_environment_that_calls_exit_fails_only_its_own_job():
    result = cli("-m", *small("env.kwargs.fault=exit_at_once,exit,no", "run_dir=S", env="Faulty"))
    assert result.status == 1
    assert result.err.partition("2 of 3 jobs failed:")[2].count("sys.exit(0)") == 2
    assert column("S/fault-no", "epoch") == [1, 2]


def test_another_launcher_drops_the_keys_of_the_one_before():
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=1"]
    SweepRecord("config", None, [*launcher, "hydra.sweeper.n_trials=3"]).write(Path())
    assert resumed_sweep(Path(), launcher[:1]).overrides[:2] == launcher
    words = resumed_sweep(Path(), ["hydra/launcher=basic"]).overrides
    assert words[:-1] == ["hydra/launcher=basic", "hydra.sweeper.n_trials=3"]


@pytest.mark.long
def test_a_folder_keeps_to_the_keys_that_name_its_jobs():
    words = ["-m", "env=cartpole", "n_epochs=1", "batch_size=16", "run_dir=S"]
    train(*words, "algo=choice(vpg)", "seed=choice(0)")
    assert "for algo, seed, and these for seed, algo" in refused(*words, "seed=0,1", "algo=vpg,ppo")
    assert "these for batch_size" in refused(*words, "batch_size=16,32")
    Path("S/sweep.json").write_text("{")
    assert "Skipping" in cli(*words, "algo=choice(vpg)", "seed=choice(0)").out


@pytest.mark.long
def test_a_trusted_sweep_finds_its_environment_from_another_folder(monkeypatch):
    Path("mine.py").write_text(file_of("Homing").read_text())
    path = list(sys.path)
    folder = train("-m", *small("env.id=mine.py:Homing", "seed=choice(0)", "n_epochs=1"))
    monkeypatch.chdir(folder.parent)
    sys.path[:] = path
    assert train(f"resume={folder}", "trust=true", "seed=0,1") == folder
    assert jobs(folder) == ["seed-0", "seed-1"]
    message = refused(f"resume={folder}", "trust=true", "seed=2,3", "env.id=mine.py:Wal")
    assert "In the job seed=2:\n" in message


def test_a_saved_import_path_is_unused_without_trust():
    record = {"config_name": "config", "config_dir": None, "overrides": [], "import_path": ["x"]}
    Path("sweep.json").write_text(json.dumps(record))
    assert resumed_sweep(Path(), []).import_path == []
