"""A secret reaches the environment, and nothing that is shown, saved or shared."""

from pathlib import Path

import pytest
import yaml

import rlrun
from tests.run.test_code import JOB, RESUME, ok, paid, pay
from tests.support import cli, column, files, refused, train

SECRET = "hunter2-of-mine"


def holders(text=SECRET):
    return {path.name for path, data in files(Path()).items() if data and text.encode() in data}


@pytest.mark.parametrize(("key", "variable"), [("api_key", "MINE"), ("login", "BROKER_TOKEN")])
def test_a_secret_from_the_environment_stays_a_reference(monkeypatch, key, variable):
    pay(f"len(self.kwargs['{key}'])")
    monkeypatch.setenv(variable, SECRET)
    words = [*JOB, f"env.kwargs.{key}=${{oc.env:{variable}}}"]
    assert SECRET not in ok(*words).out + ok(*words, "--cfg=job", "--resolve").out
    assert (holders(), "config.yaml" in holders(f"${{oc.env:{variable}}}")) == (set(), True)
    monkeypatch.setenv(variable, "another")
    ok(*RESUME, "n_epochs=2")
    ok(*words, "n_epochs=3")
    assert column("run", "return_mean") == [len(SECRET), 7, 7]
    monkeypatch.delenv(variable)
    assert f"{variable}, which is not set" in refused("eval", "run", "--trust")


def test_a_typed_secret_is_only_in_the_config():
    past_the_trial = "assert self.steps < 12 or not os.path.exists('run'), self.kwargs"
    pay("len(self.kwargs['password'])", head="import os", step=past_the_trial)
    words = [*JOB, f"env.kwargs.password={SECRET}", "n_epochs=2", "checkpoint.every=1"]
    shown = [cli(*words), ok(*words, "--cfg=job"), ok(*RESUME, "--cfg=job")]
    assert "'password': '***'" in shown[0].err
    assert SECRET not in str(shown)
    assert yaml.safe_load(shown[1].out)["env"]["kwargs"] == {"password": "***"}
    assert (holders(), paid()) == ({"config.yaml"}, len(SECRET))
    ok(*RESUME, "env.kwargs.password=abc", "batch_size=2")
    assert (holders("abc") & {"run.json", "run.log"}, paid("run", "--checkpoint=1")) == (set(), 3)


def test_gymnasiums_own_error_hides_it(monkeypatch):
    monkeypatch.setenv("MINE", SECRET)
    Path("pay.py").write_text("def Pay(api_key): raise TypeError('no')")
    with pytest.raises(TypeError, match=r"with kwargs \(\{'api_key': '\*\*\*'"):
        rlrun.train([*JOB, "env.kwargs.api_key=${oc.env:MINE}"])


def test_a_saved_config_reads_no_variable_without_trust(monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    train(*JOB, "env.id=CartPole-v1", "env.kwargs.sutton_barto_reward=${oc.env:MY_KEY}")
    for words in (["eval", "run"], ["resume=run", "n_epochs=2"]):
        assert "${oc.env:MY_KEY}" in refused(*words)


@pytest.mark.long
def test_other_variables_are_saved_as_values(monkeypatch):
    monkeypatch.setenv("TASK_ID", "3")
    train(*JOB, "env.id=CartPole-v1", "seed=${oc.env:TASK_ID}")
    monkeypatch.delenv("TASK_ID")
    train("resume=run", "n_epochs=2")
    assert yaml.safe_load(Path("run/config.yaml").read_text())["seed"] == 3


@pytest.mark.long
def test_a_sweep_shows_no_secret(monkeypatch):
    pay("len(self.kwargs['token'] + self.kwargs['api_key'])")
    monkeypatch.setenv("MINE", "from-the-shell")
    words = [f"env.kwargs.token={SECRET},{SECRET}-too", "env.kwargs.api_key=${oc.env:MINE}"]
    shown = str(ok("-m", *JOB, *words))
    assert SECRET not in shown + str(list(Path().rglob("*")))
    assert (holders(), holders("from-the-shell")) == ({"config.yaml", "sweep.json"}, set())
    assert sorted(column(job, "return_mean") for job in Path("run").glob("token*")) == [[29], [33]]


@pytest.mark.long
def test_a_secret_inside_a_swept_value_names_no_job():
    pay("len(self.kwargs['login'][0]['password'])")
    logins = ",".join(f"[{{password:{SECRET}{end}}}]" for end in ("", "-too"))
    shown = str(ok("-m", *JOB, f"env.kwargs.login={logins}"))
    assert SECRET not in shown + str(list(Path().rglob("*")))
    assert holders() == {"config.yaml", "sweep.json"}
    assert sorted(column(job, "return_mean") for job in Path("run").glob("login*")) == [[15], [19]]
