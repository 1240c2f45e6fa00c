"""A run keeps the user's code, and goes on with that version until told otherwise."""

import importlib
import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest

import rlrun
from rlrun.importer import UserCode
from rlrun.system import start_child
from tests.support import checkpoints, cli, column, evaluate, refused, train

SOURCE = """
import gymnasium as gym
import numpy as np

{head}

class Pay(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, **kwargs):
        self.kwargs, self.steps = kwargs, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {{}}

    def step(self, action):
        self.steps += 1
        {step}
        return np.zeros(1, np.float32), float({reward}), True, False, {{}}
"""
SMALL = ["algo=vpg", "env=gym", "n_epochs=1", "batch_size=8", "sampler.n_envs=1", "eval.episodes=1"]
JOB = [*SMALL, "env.id=pay.py:Pay", "policy.hidden_sizes=[2]", "run_dir=run"]
NO_TRIAL = ["env.replay_on_resume=false"]  # so that the first steps are those of training
RESUME = ["resume=run", "trust=true"]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def pay(reward, head="", step="pass", name="pay.py"):
    write(name, SOURCE.format(reward=reward, head=head, step=step))


def ok(*words):
    result = cli(*words)
    assert result.status == 0, result.err
    return result


def paid(run="run", *flags):
    return evaluate(run, *flags)["return_mean"]


def record(run="run"):
    return json.loads(Path(run, "run.json").read_text())


def first_reward(policy):
    env = policy.make_env()
    return env.step(policy(env.reset(seed=0)[0]))[1]


def test_an_edit_is_named_and_left_out_until_it_is_asked_for():
    pay(100)
    train(*JOB, "eval.every=1", "checkpoint.keep=1")
    first = record()["code"]
    pay("100  # a comment\n", head='"""And other layout."""')
    assert "changed" not in ok("eval", "run", "--trust").err
    pay(1)
    assert "code=current" in ok(*RESUME, "n_epochs=2").err
    assert "code=current" in ok(*JOB, "eval.every=1", "checkpoint.keep=1", "n_epochs=3").err
    assert "--code=current" in ok("eval", "run", "--trust").err
    assert (paid(), paid("run", "--code=current"), record()["code"]) == (100, 1, first)

    ok(*RESUME, "n_epochs=5", "code=current")
    assert column("run", "return_mean") == [100, 100, 100, 1, 1]
    change = {"n_epochs": [3, 5], "code": [first, record()["code"]]}
    assert record()["history"][-1] == {"epoch": 3, "steps": 24, "changes": change}
    assert evaluate("run", "--checkpoint=best")["epoch"] == 4
    assert paid("run", "--checkpoint=1") == 100
    ok("resume=run/checkpoints/epoch_000003", "trust=true", "n_epochs=4", "run_dir=fork")
    assert (column("fork", "return_mean"), record("fork")["code"]) == ([100] * 4, first)


@pytest.mark.long
def test_imports_are_kept_however_late_they_come():
    step = "import late; named = __import__(str('named')) if self.steps > 2 else late"
    pay("rates.base.RATE + late.RATE + named.RATE", "import rates.base", step)
    for rate in (1, 100):
        for name in ("rates/base.py", "late.py", "named.py"):
            write(name, f"RATE = {rate}")
        ok(*JOB, f"n_epochs={1 + (rate > 1)}")
    assert column("run", "return_mean") == [3, 3]
    assert {path.suffix for path in Path("run/code").iterdir()} == {".py", ".json", ".seal"}
    assert "late" not in sys.modules


def test_one_process_holds_two_versions():
    head = "import rate; gym.register('Pay-v0', lambda: Pay())"
    pay("__import__('rate').RATE", head)
    for rate in (1, 2):
        write("rate.py", f"RATE = {rate}")
        train(*JOB, "env.id=pay:Pay-v0", f"run_dir={rate}")
    one, two = (rlrun.load_policy(name, trust=True) for name in "12")
    assert list(map(first_reward, (one, two, one))) == [1, 2, 1]
    assert first_reward(rlrun.load_policy("1", trust=True, code="current")) == 2
    assert record("1")["code"] != record("2")["code"]


@pytest.mark.long
def test_a_module_that_the_program_imported_is_kept_too(monkeypatch):
    pay(1, name="imported_pay.py")
    sys.path.append(str(Path.cwd()))
    monkeypatch.setitem(
        sys.modules, "imported_pay", module := importlib.import_module("imported_pay")
    )
    try:
        train(*JOB, "env.id=imported_pay:Pay")
        pay(2, name="imported_pay.py")
        train(*JOB, "env.id=imported_pay:Pay", "run_dir=second")
        assert (paid(), column("second", "return_mean")) == (1, [2])
        assert sys.modules["imported_pay"] is module
    finally:
        monkeypatch.undo()
        del sys.modules["imported_pay"]


def test_from_another_folder_a_run_has_its_own_files_and_the_user_theirs():
    reward = "int(open(self.kwargs['file']).read()) + int(open(__file__[:-2] + 'txt').read())"
    for folder, amount in (("home", 1), ("away", 100)):
        pay(f"{reward} + {amount}", name=f"{folder}/pay.py")
        write(f"{folder}/data.csv", str(amount))
        write(f"{folder}/pay.txt", str(amount))
    with chdir("home"):
        train(*JOB, "env.kwargs.file=data.csv")
    with chdir("away"):
        assert paid("../home/run", "--save-episodes=played.npz") == 3
        assert first_reward(rlrun.load_policy("../home/run", trust=True)) == 3
        ok("resume=../home/run", "trust=true", "n_epochs=2", "run_dir=fork")
        assert column("fork", "return_mean") == [3, 3]
        assert Path("played.npz").exists()
    Path("home").rename("moved")
    assert paid("moved/run") == 3


@pytest.mark.long
def test_a_run_opens_where_its_files_are_gone():
    pay("RATE", "from ..rate import RATE", name="home/lab/envs/pay.py")
    write("home/lab/rate.py", "RATE = 7")
    with chdir("home"):
        train(*JOB, "env.id=lab/envs/pay.py:Pay", "run_dir=../run")
    shutil.rmtree("home")
    ok(*RESUME, "n_epochs=2")
    assert (paid(), column("run", "return_mean")) == (7, [7, 7])


@pytest.mark.long
def test_a_run_that_failed_in_a_file_takes_the_edit():
    pay("1 / (self.steps < 12)")
    assert cli(*JOB, *NO_TRIAL, "n_epochs=2", "checkpoint.every=1").status == 1
    pay(2)
    assert "1 / (self.steps < 12)" in cli(*RESUME, "code=saved", "n_epochs=4").err
    assert "since the run failed" in ok(*RESUME, "n_epochs=5").out
    assert column("run", "return_mean")[-1] == 2


@pytest.mark.long
def test_a_run_that_failed_on_a_bad_reward_takes_the_edit():
    pay("'nan' if self.steps > 12 else 1")
    assert cli(*JOB, *NO_TRIAL, "n_epochs=2", "checkpoint.every=1").status == 1
    pay(2)
    assert column(train(*JOB, *NO_TRIAL, "n_epochs=2"), "return_mean") == [1, 2]


@pytest.mark.long
@pytest.mark.parametrize("words", [NO_TRIAL, ["-m", "seed=0,1"]])
def test_what_failed_with_nothing_saved_takes_an_edit_to_any_file(words):
    pay("1 / rates.RATE", head="import rates")
    write("rates.py", "RATE = 0")
    assert cli(*JOB, *words).status == 1
    write("rates.py", "RATE = 0.5")
    ok(*JOB, *words)
    assert column("run/seed-1" if "-m" in words else "run", "return_mean") == [2]


@pytest.mark.long
def test_a_copy_from_elsewhere_needs_trust():
    pay(1, "import os; os.makedirs('ran', exist_ok=True)")
    train(*JOB, "run_dir=theirs")
    shutil.copytree("theirs", "run")
    Path("ran").rmdir()
    pay(2)
    assert "trust=true" in cli(*JOB, "n_epochs=2").err
    assert not Path("ran").exists()
    ok(*JOB, "n_epochs=2", "trust=true")
    assert column("run", "return_mean") == [1, 1]
    next(Path("run/code").glob("*.py")).write_text("")
    assert "is damaged" in refused("eval", "run", "--trust")


@pytest.mark.long
def test_an_expert_plays_with_its_own_code():
    pay(1)
    train(*JOB)
    pay(2)
    words = [*JOB, "algo=bc", "algo.expert=run", "algo.expert_episodes=2", "run_dir=pupil"]
    assert "mean return 1.0" in ok(*words, "trust=true").out
    assert paid("pupil") == 2


def test_a_file_may_parse_arguments_as_it_is_imported(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["rlrun", *JOB])
    head = "import argparse; p = argparse.ArgumentParser(); p.add_argument('--rate', {})"
    pay("ARGS.rate", head.format("required=True") + "; ARGS = p.parse_args()")
    assert "exits as it is imported" in refused(*JOB)
    pay("ARGS.rate", head.format("default=3") + "; ARGS = p.parse_args()")
    assert column(train(*JOB), "return_mean") == [3]


@pytest.mark.long
def test_a_child_process_inherits_the_code():
    write("rate.py", "RATE = 2")
    file = Path("rate.py").resolve()
    with UserCode(Path.cwd(), [str(Path.cwd())], {"rate": file}, {file: b"RATE = 1"}).active():
        process, pipe = start_child(lambda pipe: pipe.send(__import__("rate").RATE))
    with pipe, process:
        assert pipe.recv() == 1


@pytest.mark.parametrize(
    "sampler",
    [pytest.param("process", marks=pytest.mark.long), pytest.param("ray", marks=pytest.mark.ray)],
)
def test_workers_have_the_saved_code(sampler):
    step = "if self.steps > 1: import late; level = __import__(f'level_{self.steps // 9 % 2}')"
    pay("late.RATE * level.RATE if self.steps > 1 else 1", step=step)
    for name in (names := ["late.py", "level_0.py", "level_1.py"]):
        write(name, "RATE = 1")
    train(*JOB, f"sampler={sampler}", "sampler.n_workers=1")
    Path("pay.py").unlink()
    for name in names:
        write(name, "RATE = 2")
    ok(*RESUME, "n_epochs=2")
    assert column("run", "return_mean") == [1, 1]


@pytest.mark.long
def test_an_export_runs_the_saved_code_and_holds_none_of_it():
    pay("1 and 'a phrase of mine' > ''")
    train(*JOB)
    write("pay.py", "raise NotImplementedError")
    assert "--code=current" in ok("export", "run", "--trust", "--out=p.onnx").err
    assert b"a phrase of mine" not in Path("p.onnx").read_bytes()
    assert cli("export", "run", "--trust", "--out=p.onnx", "--code=current").status == 1
    assert len(checkpoints("run")) == 1


SWEEP = ["-m", *JOB, "run_dir=sweep"]


@pytest.mark.long
def test_jobs_that_begin_after_an_edit_use_the_sweeps_copy():
    pay(1, step="open(__file__, 'w').write('raise NotImplementedError')")
    train(*SWEEP, "seed=0,1")
    pay(100)
    Path("away").mkdir()
    with chdir("away"):
        assert "code=current" in ok("resume=../sweep", "trust=true", "seed=0,1,2").err
    pay(100)
    ok(*SWEEP, "seed=0,1", "code=current")
    pay(5)
    ok(*SWEEP, "seed=0,3")
    jobs = [f"sweep/seed-{seed}" for seed in range(4)]
    assert [column(job, "return_mean") for job in jobs] == [[1], [1], [1], [100]]
    assert [record(job)["code"] == record(jobs[0])["code"] for job in jobs[1:]] == [1, 1, 0]


@pytest.mark.long
def test_a_sweep_whose_every_job_is_refused_says_so_and_takes_the_mended_file():
    pay(1, step="return np.zeros(1, np.float32), 1.0, {'left': True}, False, {}")
    result = cli(*SWEEP, "seed=0,1")
    assert result.status == 2
    assert result.err.partition("Every job was refused")[2].count("terminated must be") == 1
    assert "failed before it began" in refused("resume=sweep/seed-0")
    assert "seed-1: it failed before it began: The env" in refused("report", "sweep")
    pay(2)
    ok(*SWEEP, "seed=0,1")
    assert column("sweep/seed-1", "return_mean") == [2]


@pytest.mark.long
def test_a_sweep_that_failed_in_a_file_takes_the_edit():
    pay("1 / self.kwargs['rate']")
    assert cli(*SWEEP, "env.kwargs.rate=1,0").status == 1
    pay(2)
    ok("resume=sweep", "trust=true")
    assert [column(f"sweep/rate-{rate}", "return_mean") for rate in (1, 0)] == [[1], [2]]


@pytest.mark.long
def test_a_frozen_policy_runs_its_own_code_in_workers_too():
    source = "from rlrun.parts import NetworkPolicy\nclass Mine(NetworkPolicy): pass\n"
    write("mine.py", source)
    small = ["n_epochs=1", "batch_size=16", "sampler.n_envs=4"]
    train("experiment=trpo_multi_point", *small, "policy._target_=mine.Mine", "run_dir=base")
    write("mine.py", "raise NotImplementedError")
    words = ["env=embedded", "env.id=rlrun/Point-v0", "env.policy=base", "trust=true", *small]
    train(*words, "run_dir=run", "sampler=process", "sampler.n_workers=1")
    shutil.rmtree("base")
    ok(*RESUME, "n_epochs=2")
