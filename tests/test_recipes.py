import pytest
import yaml

from tests.support import ROOT, choices, cli, column, train

NEED_EXTRAS = {"atari", "dm_control", "fetch", "retro", "ray"}  # their own tests run these


def uses(recipe):
    defaults = yaml.safe_load((ROOT / f"configs/experiment/{recipe}.yaml").read_text())["defaults"]
    picks = [pick for entry in defaults if isinstance(entry, dict) for pick in entry.values()]
    return set(picks).union(
        *(uses(entry) for entry in defaults if str(entry) in choices("experiment"))
    )


@pytest.mark.parametrize(
    "recipe", [name for name in choices("experiment") if not uses(name) & NEED_EXTRAS]
)
def test_a_recipe_runs(recipe):
    config = yaml.safe_load(cli(f"experiment={recipe}", "--cfg", "job").out)
    no_wait = ["algo.warmup_steps=60"] * ("warmup_steps" in config["algo"])
    run = train(f"experiment={recipe}", "n_epochs=1", "batch_size=64", *no_wait)
    assert column(run, "steps") == [64]
