"""A tuned overlay gives way where it would spoil a command."""

import shutil

import pytest
import yaml

from tests.support import cli, refused, train

QUICK = ["algo=ppo", "env=half_cheetah", "batch_size=32", "n_epochs=1"]


def saved(run):
    return yaml.safe_load((run / "config.yaml").read_text())


def test_a_tuned_value_that_is_ruled_out_takes_its_default():
    config = saved(train(*QUICK, "algo.entropy_method=none", "policy.min_std=0.5"))
    assert (config["algo"]["entropy_coeff"], config["policy"]["init_std"]) == (0, 1)
    assert config["algo"]["gae_lambda"] == 0.9
    assert saved(train(*QUICK, "policy.min_std=0.1"))["policy"]["init_std"] == 0.4


def test_the_same_values_are_refused_if_they_were_typed():
    assert "contradicts" in refused(*QUICK, "algo.entropy_method=none", "algo.entropy_coeff=0.005")
    assert "must lie between" in refused(*QUICK, "policy.min_std=0.5", "policy.init_std=0.4")
    assert "policy.min_std" in refused(*QUICK, "policy.min_std=wide")


@pytest.mark.parametrize(("there", "here"), [(["~tuned"], []), ([], ["~tuned"])])
@pytest.mark.parametrize("std_source", ["vector", "shared"])
def test_init_from_keeps_the_spread_and_the_baseline(there, here, std_source):
    words = [*QUICK, f"policy.std_source={std_source}"]
    source = train(*words, *there)
    words += [*here, f"init_from={source}", "run_dir=next"]
    result = cli(*words)
    assert result.status == 0, result.err
    assert "Starting from the networks" in result.out
    assert "again at" not in result.out
    assert "afresh" not in result.out
    shutil.rmtree(source)
    assert "has finished" in cli(*words).out


def test_init_from_still_takes_a_spread_that_was_typed():
    source = train(*QUICK, "~tuned")
    assert "starts again at 0.4" in cli(*QUICK, f"init_from={source}", "policy.init_std=0.4").out
