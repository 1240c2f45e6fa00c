"""How the built-in files, a user's own and the command line make one config."""

import re
import shutil
from pathlib import Path

import pytest
import yaml
from hydra.types import RunMode

from rlrun import parts
from rlrun.config.compose import Loader, resolved
from rlrun.config.keys import GROUPS
from tests.run.helpers import small
from tests.support import ROOT, assert_same_run, choices, cli, evaluate, refused, train

OVERLAYS = sorted(
    f"{path.parent.name}/{path.stem}" for path in ROOT.glob("configs/tuned/*/[!_]*.yaml")
)
RECIPE = """\
# @package _global_
# A quick try, à la carte.
defaults:
  - override /algo: vpg
  - override /env: pendulum
n_epochs: 1
batch_size: 1_6
algo:
  lr: 1e-3
"""


def shown(*words):
    result = cli("--cfg", "job", *words)
    assert result.status == 0, result.err
    return yaml.safe_load(result.out)


def write(name, text, **options):
    (path := Path("conf", name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, **options)


def built_in_files():
    for group in GROUPS:
        for choice in choices(group):
            yield f"env=swimmer ~tuned {group}={choice}" + " env.id=Any-v0" * (group == "env")
    for overlay in OVERLAYS:
        algo, env = overlay.replace("/plain", "/gym").split("/")
        yield f"algo={algo} env={env} env.id=Any-v0 tuned={overlay}"
    for recipe in choices("experiment"):
        yield f"experiment={recipe}"


@pytest.mark.long
@pytest.mark.parametrize("command", list(built_in_files()))
def test_every_built_in_file_composes_and_none_of_its_keys_is_dropped(command):
    loader = Loader()
    config = resolved(loader.load_configuration("config", command.split(), RunMode.RUN))
    # Settings for an algorithm's own baseline rightly go when another is chosen.
    own = command.startswith("env=swimmer ~tuned algo=") or command.endswith("/plain")
    general = re.compile(r"algo/|tuned/\w+/plain: baseline\.")
    skipped = [key for key in loader.precedence.skipped if own or not general.match(key)]
    on_policy_fetch = "fetch" in command and "algo=sac" not in command
    assert skipped == ["env/fetch: algo.replay"] * on_policy_fetch
    for group in GROUPS:
        assert config[group]["_target_"].removeprefix("rlrun.parts.") in parts.MODULES


def test_fetch_chooses_hindsight_where_there_is_replay():
    config = resolved(Loader().load_configuration("config", ["algo=sac", "env=fetch"]))
    assert config["algo"]["replay"] == "her"


def test_list_describes_every_choice():
    blocks = cli("list").out.strip().split("\n\n")
    for group, block in zip([*GROUPS, "experiment"], blocks, strict=True):
        heading, *lines = block.splitlines()
        assert heading == f"{group}="
        assert [line.split()[0] for line in lines] == choices(group)
        assert [line for line in lines if len(line.split()) < 2] == []


def test_an_overlay_beats_the_defaults_and_the_command_line_beats_it():
    pair = ["algo=trpo", "env=swimmer"]
    tuned = yaml.safe_load((ROOT / "configs/tuned/trpo/swimmer.yaml").read_text())["algo"]
    assert shown(*pair)["algo"]["discount"] == tuned["discount"] != 0.99
    assert shown(*pair, "algo.discount=0.5")["algo"]["discount"] == 0.5
    for off in ("~tuned", "tuned=null"):
        assert shown(*pair, off)["algo"]["discount"] == 0.99


def test_null_and_plus_mean_what_they_seem_to():
    assert shown("env=swimmer", "experiment=null") == shown("env=swimmer")
    assert shown("+experiment=trpo_swimmer", "~tuned") == shown("experiment=trpo_swimmer")
    assert shown("env=pendulum", "env.kwargs.g=9.8")["env"]["kwargs"] == {"g": 9.8}


def test_a_recipes_keys_do_not_break_another_choice():
    loader = Loader()
    words = ["experiment=ppo2_mujoco", "algo=trpo", "baseline=zero"]
    config = loader.load_configuration("config", words, RunMode.RUN)
    assert loader.precedence.skipped
    assert list(config.baseline) == ["_target_"]
    assert "lr" not in config.algo


def test_no_key_chooses_a_group():
    message = refused(*small("baseline.ridge=0.5", algo="trpo"))
    assert "no key baseline.ridge" in message
    assert "baseline=linear_feature has that key" in message
    linear = {"_target_": "rlrun.parts.LinearFeatureBaseline", "ridge": 0.5}
    words = ["algo=trpo", "env=hopper", "baseline=linear_feature", "baseline.ridge=0.5"]
    assert shown(*words)["baseline"] == linear
    write("mine.yaml", "defaults: [config, _self_]\nbaseline: {ridge: 1}\n")
    assert "no key baseline.ridge" in refused("--config-name=conf/mine.yaml", *small())


@pytest.mark.parametrize(
    ("words", "baseline", "normalised"),
    [
        ("algo=trpo env=hopper", "Mlp", True),
        ("algo=trpo env=hopper baseline=linear_feature", "LinearFeature", False),
        ("experiment=trpo_swimmer", "LinearFeature", False),
        ("experiment=trpo_swimmer baseline=mlp", "Mlp", True),
        ("experiment=trpo_swimmer algo=ppo", "LinearFeature", True),
        ("experiment=trpo_swimmer algo=ppo baseline=mlp baseline.lr=0.01", "Mlp", True),
        ("experiment=trpo_swimmer algo=sac", "", True),
        ("algo=trpo env=atari env.id=Any-v0", "Shared", False),
    ],
)
def test_trpos_baseline_and_rewards_yield_to_other_choices(words, baseline, normalised):
    config = shown(*words.split())
    assert config["baseline"]["_target_"] == f"rlrun.parts.{baseline}Baseline"
    assert config["env"]["normalize_reward"] is normalised


def test_the_latest_source_of_a_budget_or_batch_clears_its_rival():
    def sizes(*words):
        config = shown("experiment=trpo_swimmer", *words)
        return [config[key] for key in ("n_epochs", "total_steps", "batch_size", "batch_episodes")]

    assert sizes() == [40, None, 4000, None]
    assert sizes("total_steps=7", "batch_episodes=3") == [None, 7, None, 3]


@pytest.mark.parametrize("number", ["1e2", "1_00", "100.0"])
def test_a_whole_number_may_be_spelt_any_way(number):
    run = train(*small("n_epochs=null", f"total_steps={number}"))
    assert "\ntotal_steps: 100\n" in (run / "config.yaml").read_text()


@pytest.mark.parametrize(
    "options", [{"encoding": "utf-8"}, {"encoding": "utf-8-sig", "newline": "\r\n"}]
)
def test_a_users_recipe_trains_and_is_listed_however_it_was_saved(options):
    write("experiment/quick.yaml", RECIPE, **options)
    run = train("--config-dir=conf", "experiment=quick")
    config = yaml.safe_load((run / "config.yaml").read_text())
    assert (run.name, config["batch_size"], config["algo"]["lr"]) == ("quick-1", 16, 0.001)
    assert "A quick try, à la carte." in cli("list", "experiment", "--config-dir=conf").out


@pytest.mark.parametrize(
    "text",
    ["---\n" + RECIPE, RECIPE.partition("\n")[2], RECIPE + "policy:\n  # activation: relu\n"],
    ids=["document marker", "no package line", "empty section"],
)
def test_a_recipe_means_the_same_however_it_is_typed(text):
    write("experiment/clean.yaml", RECIPE)
    write("experiment/typed.yaml", text)
    typed, clean = (shown("--config-dir=conf", f"experiment={name}") for name in ("typed", "clean"))
    assert typed == clean


def test_a_package_line_may_follow_a_comment():
    write(
        "env/low.yaml", "# Low gravity.\n# @package _global_\nenv: {id: Pendulum-v1}\nseed: '3'\n"
    )
    words = ["--config-dir=conf", *small("run_dir=run", env="low")]
    assert "with seed 3" in cli(*words).out
    assert "has finished" in cli(*words).out


def test_a_users_primary_config_goes_on_top_of_the_built_in_one():
    write("mine.yaml", "defaults: [config, _self_]\nn_epochs: 3\nalgo: {discount: 0.5}\n")
    pair = ["algo=trpo", "env=swimmer"]
    config = shown("--config-dir=conf", "--config-name=mine", *pair)
    assert config == shown(*pair, "n_epochs=3", "algo.discount=0.5")
    assert config == shown("--config-name=conf/mine.yaml", *pair)


def test_a_copy_of_a_saved_config_runs_again():
    run = train(*small(algo="vpg"))
    shutil.copy(run / "config.yaml", "again.yaml")
    assert_same_run(train("--config-name=again.yaml"), run)


def test_a_users_algorithm_is_one_module_and_one_file():
    write("algo/timid.yaml", "defaults: [trpo, _self_]\n_target_: timid_algo.Timid\ncaution: 0.5\n")
    write(
        "timid_algo.py",
        "from dataclasses import dataclass\n"
        "from rlrun.parts import TRPO\n"
        "@dataclass(kw_only=True)\n"
        "class Timid(TRPO):\n"
        "    caution: float\n"
        "    worry: float = 0.0\n"
        "    def improve(self, samples, progress):\n"
        "        return {'caution': self.caution + self.worry}\n",
    )
    words = ["--config-dir=conf", *small(algo="timid", env="cartpole")]
    assert "algo.caution=high is not allowed" in refused(*words, "algo.caution=high")
    run = train(*words)
    assert "timid_algo.Timid" in refused(f"resume={run}", "n_epochs=3")
    train(f"resume={run}", "n_epochs=3", "+algo.worry=2", "trust=true")
    assert ",2.5," in (run / "progress.csv").read_text().splitlines()[-1]
    assert evaluate(run)["epoch"] == 3


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("experiment/x.yaml", RECIPE.replace("lr:", "lrr:"), "Did you mean algo.lr?"),
        ("experiment/x.yaml", RECIPE + "total_steps: 5\n", "x.yaml gives both"),
        ("experiment/x.yaml", RECIPE + "n_epochs: 5\n", "duplicate key n_epochs"),
        ("experiment/x.yaml", RECIPE + "resume: run\n", "on the command line"),
        ("experiment/x.yaml", RECIPE.replace("  lr", "\tlr"), "x.yaml is not valid YAML"),
        ("experiment/x.yml", RECIPE, "end in .yaml"),
        ("config.yaml", "seed: 1", "has the name of a built-in file"),
        ("algo/vpg.yaml", "lr: 1", "has the name of a built-in file"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_in_a_users_file_is_named(name, text, advice):
    write("experiment/y.yaml", RECIPE)
    write(name, text)
    recipe = "x" if name.startswith("experiment") else "y"
    assert advice in refused("--config-dir=conf", f"experiment={recipe}")


@pytest.mark.parametrize("words", [[], ["env=cartpole"]])
def test_a_primary_config_without_defaults_is_told_to_add_them(words):
    write("mine.yaml", "seed: 1\n")
    assert "defaults: [config, _self_]" in refused("--config-name=conf/mine.yaml", *words)


@pytest.mark.parametrize(
    ("words", "policy", "baseline"),
    [
        ("algo=ppo", "NetworkPolicy", "SharedBaseline"),
        ("algo=nop", "RandomPolicy", "Baseline"),
        ("algo=nop policy=cnn", "NetworkPolicy", "Baseline"),
        ("algo=reps", "NetworkPolicy", "Baseline"),
        ("experiment=go_explore_montezuma", "RandomPolicy", "Baseline"),
    ],
)
def test_an_algorithm_that_has_no_use_for_a_network_is_not_given_ataris(words, policy, baseline):
    config = yaml.safe_load(cli(*words.split(), "env=atari", "--cfg", "job").out)
    assert config["policy"]["_target_"] == f"rlrun.parts.{policy}"
    assert config["baseline"]["_target_"] == f"rlrun.parts.{baseline}"
