"""Paths, flags and keys, as people type them."""

import sys
from pathlib import Path

import pytest
import yaml

import rlrun
from tests.support import cli, refused


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["eval", ""], "is empty"),
        (["eval", "run", "--video="], "is empty"),
        (["list", "--config-dir="], "is empty"),
        (["env=cartpole", "--config-dir="], "is empty"),
        (["env=cartpole", "--config-name="], "is empty"),
        (["resume=''"], "needs a value"),
        (["env=cartpole", "run_dir=~nobody-here"], "no such user"),
        (["env=cartpole", "init_from=~nobody-here"], "no such user"),
        (["resume=~nobody-here"], "no such user"),
        (["eval", "~nobody-here"], "no such user"),
        (["report", "run", "--title=a", "--title=b"], "--title takes one value"),
        (["eval", "run", "--seed=1", "--seed=2"], "--seed takes one value"),
        (["export", "run", "--out=a.onnx", "--out=b.onnx"], "--out takes one value"),
        (["env=cartpole", "-cd", ".", "--config-dir=."], "--config-dir takes one value"),
    ],
)
def test_it_is_refused_with_the_cause(words, cause):
    assert cause in refused(*words)


def test_an_empty_path_is_not_the_working_directory():
    with pytest.raises(rlrun.InputError, match="is empty"):
        rlrun.load_policy("")


def test_a_dotted_key_in_yaml_means_what_it_does_on_the_command_line():
    text = (
        "defaults: [config, _self_]\nalgo.lr: 1e-4\nalgo: {discount: 0.5}\nenv.kwargs: {a.b: 1}\n"
    )
    Path("mine.yaml").write_text(text)
    words = ["--config-name=mine.yaml", "env=cartpole", "--cfg=job"]
    config = yaml.safe_load(cli(*words).out)
    assert (config["algo"]["lr"], config["algo"]["discount"]) == (1e-4, 0.5)
    Path("mine.yaml").write_text(text + "algo.discount: 0.9")
    assert "sets algo.discount twice" in refused(*words)


def test_windows_is_pointed_to_wsl(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert "WSL" in refused("env=cartpole")
    for name in ("train", "load_policy"):
        with pytest.raises(rlrun.InputError, match="WSL"):
            getattr(rlrun, name)
