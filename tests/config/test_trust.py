"""A saved run is data: code that it names is imported only when the user says so."""

from pathlib import Path

import pytest
import yaml

import rlrun
from rlrun.config import keys
from tests.run.helpers import small
from tests.support import cli, refused, train

CALL = {"_target_": "os.mkdir", "path": "planted"}


def saved_with(key, value):
    """A run that needs no trust, with its config then edited."""
    run = train(*small("n_epochs=1", env="cartpole"))
    config = yaml.safe_load((run / "config.yaml").read_text())
    keys.assign(config, key, value)
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    Path("plant.py").write_text("import os\nos.mkdir('planted')\n")
    return run


@pytest.mark.parametrize(
    ("key", "value", "listed"),
    [
        ("env.id", "plant.py:Env", "plant.py:Env"),
        ("env.id", "plant:CartPole-v1", "plant:CartPole-v1"),
        ("env.wrappers", ["plant.Wrapper"], "plant.Wrapper"),
        ("env.kwargs.things", [[CALL]], "os.mkdir"),
        ("policy._target_", "plant.Policy", "plant.Policy"),
        ("eval.episodes", CALL, "os.mkdir"),
    ],
)
def test_outside_code_is_listed_and_not_run(key, value, listed):
    run = saved_with(key, value)
    for command, remedy in [([f"resume={run}"], "trust=true"), (["eval", run], "--trust")]:
        message = refused(*command)
        assert listed in message
        assert remedy in message
    with pytest.raises(rlrun.InputError, match="trust=True"):
        rlrun.load_policy(run).make_env()
    cli(*small(f"init_from={run}", "n_epochs=1", env="cartpole"))  # which reads only data
    assert not Path("planted").exists()


def test_a_run_cannot_trust_itself():
    run = saved_with("env.id", "plant.py:Env")
    with (run / "config.yaml").open("a") as file:
        file.write("trust: true\n")
    assert "trust=true" in refused(f"resume={run}")


def test_a_saved_cluster_address_needs_trust():
    run = saved_with("sampler.address", "127.0.0.1:1")
    assert "sampler.address: 127.0.0.1:1" in refused(f"resume={run}")
    assert cli("eval", run).status == 0


def test_an_interpolation_in_a_saved_config_stays_text(monkeypatch):
    monkeypatch.setenv("PRIVATE", "7")
    run = saved_with("algo.discount", "${oc.env:PRIVATE}")
    assert "${oc.env:PRIVATE}" in refused(f"resume={run}", "n_epochs=2")
