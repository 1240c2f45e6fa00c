"""`rlrun.train` with keywords and a script's own classes, and what then opens its runs."""

import ast
import base64
import importlib
import json
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import yaml

import rlrun
from tests.support import ROOT, assert_same_run, cli, column, evaluate, refused, train, weights

SMALL = {"n_epochs": 2, "batch_size": 60, "sampler": {"n_envs": 2}}
SCRIPT = """
import os, sys
import gymnasium as gym, numpy as np, rlrun
from helper import PAY

TOKEN, VARIABLES, seen = "Bearer " + os.environ["SIM_TOKEN"], os.environ, []

class Level:
    def __init__(self, value):
        self.value = value

class Climb(gym.Env):
    observation_space = gym.spaces.Box(-9, 9, (2,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=1):
        self.pay, self.level = pay * (TOKEN.split()[1] in {"", VARIABLES["SIM_TOKEN"]}), Level(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.t = Level(self.level.value + 1), 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.t += 1
        reward = self.pay * (PAY + int(action) * self.level.value)
        return np.float32([self.t / 9, action]), reward, self.t == 7, False, {}

class Watch(rlrun.Callback):
    def on_epoch(self, run, metrics):
        seen.append(run.epoch)
        run.log("mine", run.epoch)

for name, epochs in (("part", 2), ("whole", 4)):
    rlrun.train(
        algo={"name": "ppo", "lr": 1e-3}, env=lambda: Climb(2), callbacks=[Watch], run_dir=name,
        n_epochs=epochs, batch_size=60, sampler={"n_envs": 2},
    )
assert seen == [1, 2, 1, 2, 3, 4], seen
assert Climb.__module__ == "__main__" and Climb.step.__globals__ is globals()
"""


@pytest.mark.long
def test_a_scripts_own_classes_train_and_outlive_it(monkeypatch):
    monkeypatch.setenv("SIM_TOKEN", secret := "hunter2-hunter2")
    Path("helper.py").write_text("PAY = 3")
    Path("script.py").write_text(SCRIPT)
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    Path("script.py").unlink()
    assert_same_run(train("resume=part", "n_epochs=4", "trust=true"), "whole")
    assert evaluate("part")["return_mean"] >= 42
    assert cli("export", "part", "--out=policy.onnx", "--trust").status == 0
    assert "trust=true" in refused("init_from=part")
    assert column(train("init_from=part", "trust=true", "n_epochs=1"), "return_mean")[0] >= 42
    for copy in Path("part/code").glob("main_*.py"):
        pickled = base64.b64decode(ast.get_docstring(ast.parse(copy.read_text())))
        assert secret.encode() not in pickled


CONSTANTS = """
import gymnasium as gym
import prices

cache = {}
TIP = 1
RULES = {"days": 1}

class Job(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    bonus = 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, TIP * RULES["days"] + self.bonus + prices.GIFT, True, False, {}
"""


@pytest.mark.parametrize(
    ("change", "pay"),
    [
        ("job.cache[1] = 2", 1),
        ("job.TIP = 5", 5),
        ("job.RULES['days'] = 3", 3),
        ("job.Job.bonus = 1", 2),
        ("job.prices.GIFT = 6", 7),
    ],
)
def test_a_constant_that_a_script_changes_in_a_module_stays_with_the_run(change, pay, monkeypatch):
    Path("job.py").write_text(CONSTANTS)
    Path("prices.py").write_text("GIFT = 0")
    monkeypatch.syspath_prepend(Path.cwd())
    try:
        exec(change, {"job": (job := importlib.import_module("job"))})
        run = rlrun.train(env=job.Job, algo="nop", **SMALL)
    finally:
        del sys.modules["job"], sys.modules["prices"]
    assert column(run, "return_mean") == [pay, pay]
    assert evaluate(run)["return_mean"] == pay
    is_copied = yaml.safe_load((run / "config.yaml").read_text())["env"]["id"] != "job:Job"
    assert is_copied == (pay != 1)


@pytest.mark.long
def test_a_callbacks_arguments_count_and_what_it_cannot_change_is_named(capsys):
    setting = {"g": 1.0}

    class Raises(rlrun.Callback):
        def __init__(self, last):
            self.last, self.mean = last, torch.nn.BatchNorm1d(1)

        def on_epoch(self, run, metrics):
            setting["g"] += 1
            self.mean(torch.zeros(2, 1))
            run.log("passes", self.mean.num_batches_tracked)
            if run.epoch == self.last:
                run.stop()

    def make():
        return gym.make("Pendulum-v1", **setting)

    run = rlrun.train(env=make, callbacks=[Raises(1)], **SMALL)
    assert "it is a copy" in capsys.readouterr().err
    rlrun.train(resume=run, trust=True, callbacks=[Raises(2)])
    assert column(run, "passes") == [1, 2]


def test_keywords_are_overrides():
    words = "algo=trpo", "env=pendulum", "env.kwargs.g=3.5", "policy.hidden_sizes=[8]", "n_epochs=2"
    typed = train(*words, "batch_size=60", "sampler.n_envs=2")
    env, policy = {"name": "pendulum", "kwargs": {"g": np.float64(3.5)}}, {"hidden_sizes": (8,)}
    run = rlrun.train(["algo=trpo"], env=env, policy=policy, run_dir=Path("a, b=c"), **SMALL)
    assert_same_run(run, typed)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": gym.make("CartPole-v1")}, "Give the class"),
        ({"env": "cartpole", "gamma": 0.9}, "algo.discount"),
        ({"env": {"id": "CartPole-v1", "kwargs": {"f": print}}}, "plain data"),
        ({"env": lambda lock=(x for x in ()): 0}, "cannot keep a copy"),
    ],
)
def test_what_cannot_be_a_setting_is_refused(settings, message):
    with pytest.raises(rlrun.InputError, match=message):
        rlrun.train(**settings)


@pytest.mark.parametrize("network", ["mlp", "gru"])
def test_a_batch_gets_what_each_of_its_observations_would(network):
    run = rlrun.train(env="Pendulum-v1", policy=network, **SMALL)
    policy, history = rlrun.load_policy(run), np.random.default_rng(0).normal(size=(4, 5, 3))
    together = np.array([policy(batch) for batch in history])
    for i in range(5):
        policy.reset()
        assert np.allclose([policy(one) for one in history[:, i]], together[:, i], atol=1e-6)


LEVELS = """
import gymnasium as gym, numpy as np

class Levels(gym.Env):
    observation_space = gym.spaces.Dict(a=gym.spaces.Box(0, np.inf, (2,)), b=gym.spaces.Discrete(3))
    action_space = gym.spaces.Box(-3, 5, (2,))

    def __init__(self, level=0, bonus=0):
        self.level, self.bonus = level, bonus

    def reset(self, *, seed=None, options=None):
        return {"a": np.ones(2, np.float32), "b": 1}, {}

    def step(self, action):
        reward, self.level = self.level + self.bonus, min(self.level + 1, 7)
        return self.reset()[0], reward, True, False, {}
"""


@pytest.fixture
def levels():
    Path("levels.py").write_text(LEVELS)
    return rlrun.train(env="levels.py:Levels", policy={"hidden_sizes": [8]}, **SMALL)


def test_a_policy_acts_without_its_environment(levels):
    batch = {"a": np.arange(6.0).reshape(3, 2), "b": np.arange(3)}
    whole, alone = (rlrun.load_policy(levels, trust=trust) for trust in (True, False))
    assert np.array_equal(alone(batch), whole(batch))
    assert alone(batch).shape == (3, 2)
    with pytest.raises(rlrun.InputError, match="trust=True"):
        alone.make_env()


@pytest.mark.long
def test_evaluation_takes_conditions_which_the_saved_state_does_not_undo(levels):
    table = evaluate(levels, "--episodes=1", "env.kwargs.bonus=0,100")
    assert [(row["settings"], row["return_mean"]) for row in table] == [
        ({"env.kwargs.bonus": 0}, 7),
        ({"env.kwargs.bonus": 100}, 107),
    ]
    assert evaluate(levels, "--episodes=1", "env.kwargs.level=2")["return_mean"] == 2
    lines = cli("eval", levels, "--trust", "env.kwargs.bonus=range(3)").out.splitlines()
    assert lines[1].split() == ["env.kwargs.bonus", "return", "+/-", "length"]
    assert len(lines) == 5
    assert "not algo.lr" in refused("eval", levels, "--trust", "algo.lr=1")
    assert "other spaces" in refused("eval", levels, "--trust", "env.id=CartPole-v1")


@pytest.mark.long
def test_init_from_alone_keeps_the_environment_and_the_networks():
    words = "algo=a2c", "env=pendulum", "env.kwargs.g=3", "policy=gru", "policy.memory_size=8"
    source = train(*words, "n_epochs=1")
    same = train(f"init_from={source}", "n_epochs=1", "algo.lr=1e-30")
    other = train(f"init_from={source}", "n_epochs=1", "algo=trpo", "batch_size=80")
    first, second, third = (
        yaml.safe_load((run / "config.yaml").read_text()) for run in (source, same, other)
    )
    assert (second["env"], second["policy"]) == (first["env"], first["policy"])
    assert (third["env"]["kwargs"], third["policy"]) == ({"g": 3}, first["policy"])
    name = "policy.head.output.weight"
    assert weights(same)[name] == weights(source)[name]
    assert json.loads((other / "run.json").read_text())["choices"]["algo"] == "trpo"


@pytest.mark.suite
def test_the_notebook_runs_in_a_real_kernel_and_its_run_opens_here():
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=".", timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    (view,) = [output.data for output in outputs if "text/html" in output.get("data", ())]
    assert "explained variance" in view["text/html"]
    assert "└" in view["text/plain"]
    (run,) = Path("runs").iterdir()
    assert evaluate(run)["success_rate"] >= 0.9
