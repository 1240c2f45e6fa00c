"""A tuned overlay is a file like any other: it beats the defaults, and yields to what is typed."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml

from tests.support import checkpoints, cli, composed, refused, train

QUICK = ["algo=ppo", "env=half_cheetah", "batch_size=32", "n_epochs=1"]


def saved(run):
    return yaml.safe_load((run / "config.yaml").read_text())


def log_std(checkpoint):
    return torch.load(checkpoint / "networks.pt")["policy"]["head.raw_std"]


def test_a_tuned_value_stays_until_it_is_overridden_or_turned_off():
    assert "algo.entropy_coeff" in refused(*QUICK, "algo.entropy_method=none")
    assert "policy.init_std" in refused(*QUICK, "policy.min_std=0.5")
    config = saved(train(*QUICK, "algo.entropy_method=none", "algo.entropy_coeff=0"))
    assert (config["algo"]["gae_lambda"], config["policy"]["init_std"]) == (0.9, 0.4)
    assert saved(train(*QUICK, "policy.min_std=0.5", "~tuned"))["policy"]["init_std"] == "auto"


@pytest.mark.parametrize("algo", ["algo=ppo", "algo=trpo"])
def test_an_algorithms_own_defaults_yield_to_the_users_choices(algo):
    assert composed(algo, "env=point")["algo"]["entropy_coeff"] > 0
    assert composed(algo, "env=point", "algo.entropy_method=none")["algo"]["entropy_coeff"] == 0
    for group, line in {"policy": "init_std: 2.0", "baseline": "activation: elu"}.items():
        Path("conf", group).mkdir(parents=True)
        Path("conf", group, "mine.yaml").write_text(f"defaults: [mlp, _self_]\n{line}")
    for env in ("env=point", "env=pendulum"):
        result = cli(algo, env, "policy=mine", "baseline=mine", "--config-dir=conf", "--cfg=job")
        config = yaml.safe_load(result.out)
        assert (config["policy"]["init_std"], config["baseline"]["activation"]) == (2, "elu")


def test_a_policy_of_another_kind_keeps_its_own_spread():
    assert composed("algo=trpo", "env=point", "policy=gru")["policy"]["init_std"] == "auto"
    assert composed("algo=trpo", "env=mass_spring")["policy"]["init_std"] == 0.5


def test_the_same_values_are_refused_if_they_were_typed():
    assert "contradicts" in refused(*QUICK, "algo.entropy_method=none", "algo.entropy_coeff=0.005")
    assert "must lie between" in refused(*QUICK, "policy.min_std=0.5", "policy.init_std=0.4")
    assert "policy.min_std" in refused(*QUICK, "policy.min_std=wide")


@pytest.mark.long
@pytest.mark.parametrize(("there", "here"), [(["~tuned"], []), ([], ["~tuned"])])
def test_init_from_keeps_a_learned_standard_deviation_unless_one_is_typed(there, here):
    source = train(*QUICK, *there)
    words = [*QUICK, *here, f"init_from={source}", "checkpoint.keep=all"]
    result = cli(*words, "run_dir=next")
    assert result.status == 0, result.err
    assert "starts again" not in result.out
    assert log_std(checkpoints("next")[0]).equal(log_std(checkpoints(source)[-1]))

    assert "starts again" in cli(*words, "policy.init_std=0.25", "run_dir=typed").out
    assert log_std(checkpoints("typed")[0]).exp().tolist() == pytest.approx([0.25] * 6, rel=1e-3)
    shutil.rmtree(source)
    assert "has finished" in cli(*words, "run_dir=next").out


def test_init_from_names_a_tuned_value_that_is_part_of_the_network():
    words = [*QUICK, "policy.std_source=shared"]
    words.append(f"init_from={train(*words, '~tuned')}")
    assert "Add: policy.init_std=auto" in refused(*words)
    assert cli(*words, "policy.init_std=auto").status == 0
