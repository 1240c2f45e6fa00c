"""`rlrun import ppo.yml`, on files in RL Zoo's format."""

from pathlib import Path

import pytest
import yaml

from rlrun.migration.settings import ALGORITHMS
from tests.support import cli, evaluate, refused, train

# RL Zoo's figures for CartPole.
CARTPOLE = {"n_envs": 8, "n_timesteps": 1e5, "n_steps": 32, "batch_size": 256, "gae_lambda": 0.8}
CARTPOLE |= {"gamma": 0.98, "n_epochs": 20, "learning_rate": "lin_0.001", "clip_range": "lin_0.2"}


def imported(entry, *words, algo="ppo", out="mine.yaml"):
    name = "CartPole-v1" if "env=cartpole" in words else "Pendulum-v0"
    Path(f"{algo}.yml").write_text(yaml.safe_dump({name: entry}), encoding="utf-8-sig")
    return cli("import", f"{algo}.yml", *words, "--out", out)


def test_the_baseline_gets_the_policys_passes_and_schedule():
    assert imported(CARTPOLE, "env=cartpole", "seed=4").status == 0
    config = yaml.safe_load(cli("--config-name=mine.yaml", "--cfg", "job").out)
    assert (config["batch_size"], config["total_steps"], config["seed"]) == (256, 100_000, 4)
    assert (config["env"]["id"], config["env"]["normalize_obs"]) == ("CartPole-v1", False)
    for part in (config["algo"], config["baseline"]):
        assert (part["lr"], part["lr_schedule"], part["update_epochs"]) == (0.001, "linear", 20)


@pytest.mark.parametrize(
    "algo", [pytest.param(name, marks=[pytest.mark.long] * (name != "sac")) for name in ALGORITHMS]
)
def test_an_entry_for_each_algorithm_becomes_a_recipe_that_trains(algo):
    entry = {"policy_kwargs": "dict(net_arch=[8], activation_fn=nn.ReLU)", "normalize": True}
    env = "env=cartpole" if "dqn" in algo else "env=pendulum"
    result = imported(entry, env, algo=algo, out="conf/experiment/mine.yaml")
    assert result.status == 0, result.err
    assert "Not carried over" not in result.out
    run = train("--config-dir=conf", "experiment=mine", "n_epochs=1", "batch_size=128")
    assert yaml.safe_load((run / "config.yaml").read_text())["policy"]["hidden_sizes"] == [8]


def test_what_is_not_carried_over_is_listed_and_no_text_is_run():
    code = "dict(net_arch=[8], x=open('planted', 'w'))"
    entry = {"policy_kwargs": code, "use_sde": True, "env_wrapper": "a.B\nseed: ${oc.env:HOME}"}
    said = imported(entry, "env=pendulum").out
    assert all(f"  {name}: " in said for name in ("x", "use_sde", "env_wrapper"))
    assert "seed" not in yaml.safe_load(Path("mine.yaml").read_text())
    assert not Path("planted").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CartPole-v1: {policy: CnnPolicy}", "an MLP"),
        ("CartPole-v1: {gamma: high}", "gamma must be a number"),
        ("CartPole-v1: {policy_kwargs: 'dict('}", "plain values"),
        ("CartPole-v1: !!python/name:os.system", "not plain YAML"),
        ("Acrobot-v1: {}", "no entry for CartPole-v1"),
    ],
)
def test_a_bad_entry_is_refused_with_its_reason(text, message):
    Path("ppo.yml").write_text(text)
    assert message in refused("import", "ppo.yml", "env=cartpole", "--out=mine.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [21, 22, 23])
def test_the_zoos_cartpole_settings_reach_475_by_30000_steps(seed):
    imported(CARTPOLE, "env=cartpole")
    Path("halt.py").write_text(
        "import rlrun\nclass Halt(rlrun.Callback):\n"
        "    def on_epoch(self, run, metrics):\n        run.steps >= 29_900 and run.stop()"
    )
    run = train("--config-name=mine.yaml", f"seed={seed}", "callbacks=[halt.py:Halt]")
    result = evaluate(run, "--episodes=20")
    print(result)
    assert result["return_mean"] >= 475
