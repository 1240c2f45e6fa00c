import re

import pytest
import yaml

from tests.support import ROOT, choices, cli, column, thinned, train

# Users' scripts depend on these names.
NAMES = """
    trpo_swimmer trpo_swimmer_ray trpo_cartpole trpo_double_pendulum trpo_half_cheetah
    trpo_mountain_car trpo_pusher trpo_fetch_push trpo_dm_control trpo_importance
    tnpg_inverted_pendulum npo_double_pendulum vpg_cartpole vpg_gae_cartpole erwr_cartpole
    reps_cartpole nop_pendulum ppo_double_pendulum ppo_point ppo_gru_cartpole ppo_lstm_cartpole
    ppo2_mujoco ppo2_adaptive_lr ppo2_atari ppo2_retro a2c_atari ppo_identity a2c_identity
    sac_pendulum td3_half_cheetah trpo_multi_point ppo_multi_atari mtppo_mt10 mtppo_mt50
    maml_trpo_half_cheetah_dir maml_ppo_half_cheetah_dir maml_trpo_ml1_push maml_trpo_ml10
    maml_trpo_ml45 rl2_ppo_half_cheetah_dir rl2_ppo_ml10 maml_point rl2_bandit bc_point
    gail_pendulum go_explore_montezuma ppo_embedded_point ppo_mass_spring
"""
# These need an extra, or another run first.
RUN_ELSEWHERE = re.compile("atari|dm_control|fetch|montezuma|retro|_ray|_m[lt]\\d|embedded|gail")


def test_no_recipe_has_gone():
    assert set(NAMES.split()) - set(choices("experiment")) == set()


def test_every_recipe_that_does_not_run_here_is_in_another_test_of_ci():
    tests = [path for path in ROOT.glob("tests/**/test_*.py") if path.parent.name != "learning"]
    named = {name for path in tests for name in re.findall(r'"experiment=(\w+)', path.read_text())}
    assert set(filter(RUN_ELSEWHERE.search, choices("experiment"))) - named == set()


@pytest.mark.long
@pytest.mark.parametrize(
    "recipe", thinned(name for name in choices("experiment") if not RUN_ELSEWHERE.search(name))
)
def test_a_recipe_runs(recipe):
    config = yaml.safe_load(cli(f"experiment={recipe}", "--cfg", "job").out)
    words = ["batch_size=64", *["algo.warmup_steps=60"] * ("warmup_steps" in config["algo"])]
    if "inner_steps" in config["algo"]:  # a batch for each task, before adapting and after
        words = ["batch_size=16", "sampler.n_envs=2"]
    elif config["sampler"]["n_envs"] not in (1, 2, 4, 8, 16, 32):
        words.append("sampler.n_envs=2")
    assert column(train(f"experiment={recipe}", "n_epochs=1", *words), "steps") == [64]
