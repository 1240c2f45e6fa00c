"""Each suite's real package. Fetch is in test_mujoco3.py, and Meta-World in its own file."""

import gymnasium as gym
import numpy as np
import psutil
import pytest

import rlrun
from rlrun.envs.suites.factories import find_game
from tests.support import (
    assembled,
    assert_resumes_exactly,
    assert_same_run,
    cli,
    column,
    refused,
    start,
    table,
    train,
)

pytestmark = pytest.mark.suite

# Episodes end before the checkpoint and after it, and others are under way at it.
BRIEF = ["batch_size=32", "sampler.n_envs=2", "env.max_episode_length=25", "algo.update_epochs=1"]
SMALL_CNN = ["policy.hidden_sizes=[32]", "env.screen_size=42"]


@pytest.mark.parametrize(
    "words",
    [
        ["env=atari", "env.id=Breakout", "policy=cnn_lstm", *SMALL_CNN],
        ["env=atari", "env.id=ALE/Alien-v5", "env.observe=ram", "policy=gru"],
        ["env=bsuite", "env.id=memory_len/4", "policy=lstm"],
        ["env=dm_control", "env.id=walker-walk", "policy=gru"],
        ["env=minigrid", "env.id=MiniGrid-DoorKey-5x5-v0", "policy=cnn_lstm"],
        ["env=retro", "policy=cnn_lstm", *SMALL_CNN],
    ],
    ids=" ".join,
)
def test_it_trains_resumes_exactly_and_evaluates_with_no_trust(words):
    run = assert_resumes_exactly(*words, *BRIEF, "eval.every=2", "eval.episodes=2")
    assert len(column(run, "eval/return_mean")) == 2
    result = cli("eval", run, "--episodes=2")
    assert result.status == 0, result.err
    assert not psutil.Process().children()


@pytest.mark.parametrize("env", ["atari", "bsuite", "dm_control", "minigrid", "retro"])
def test_it_runs_on_its_overlay_under_workers_and_adds_no_noise(env):
    words = [f"env={env}", "n_epochs=1", "batch_size=8", "sampler.n_envs=1", "sampler=process"]
    process = start(*words, *["env.id=dm_control/cartpole-balance-v0"] * (env == "dm_control"))
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert (out + err).startswith("Training ppo")
    assert f"tuned/ppo/{env}.yaml" in out + err
    assert "warning" not in (out + err).lower()


@pytest.mark.parametrize(
    "words",
    [
        ["experiment=trpo_dm_control"],
        ["experiment=ppo2_atari"],
        ["experiment=a2c_atari"],
        ["experiment=ppo2_retro"],
        ["experiment=ppo2_retro", "policy=impala"],
    ],
    ids=" ".join,
)
def test_recipe(words):
    run = train(*words, "n_epochs=2", "batch_size=16", "sampler.n_envs=2", "log.every=1")
    assert column(run, "steps") == [16, 32]
    assert any(column(run, "policy_changed"))


def test_the_recipe_of_two_games_plays_both():
    run = train("experiment=ppo_multi_atari", "n_epochs=1", "batch_size=200", "sampler.n_envs=2")
    assert [row["task"] for row in table(run, "episodes.csv")] == ["Adventure", "Alien"]
    assert column(run, "policy_changed") == [1]


@pytest.mark.parametrize("env", ["atari", "retro"])
def test_screens_are_four_grey_frames_of_bytes(env):
    with assembled(f"env={env}", "batch_size=8", "sampler.n_envs=1") as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
    assert batch.observation.dtype == np.uint8
    frames = batch.observation.reshape(8, 4, 84, 84)
    assert (frames[1:, :-1] == frames[:-1, 1:]).all()
    assert frames[-1, -1].std() > 0


def test_atari_logs_whole_unclipped_games_and_learns_from_clipped_rewards():
    words = ["env=atari", "env.id=Asterix", "env.observe=ram", "policy=mlp", "sampler.n_envs=1"]
    words += ["batch_episodes=1", "n_epochs=1"]
    with assembled(*words) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
        assert (algorithm.rewards(batch.reward) == np.sign(batch.reward)).all()
    assert set(batch.reward.ravel()) == {0, 50}
    assert set(batch.info["lives"].ravel()) == {3, 2, 1, 0}
    [episode] = table(train(*words), "episodes.csv")
    assert (float(episode["return"]), int(episode["length"])) == (
        batch.reward.sum(),
        len(batch.step),
    )


def test_atari_ram_is_the_consoles_and_the_keys_reach_the_emulator():
    words = ["env=atari", "env.observe=ram", "policy=mlp", "env.frame_stickiness=0.5"]
    run = train(*words, "env.frame_skip=3", "env.noop_max=0", "n_epochs=1", *BRIEF)
    env = rlrun.load_policy(run).make_env()
    env.reset(seed=0)
    observation, *_, info = env.step(0)
    assert (np.rint(observation[-1] * 255) == env.unwrapped.ale.getRAM()).all()
    assert info["episode_frame_number"] == 3
    assert env.unwrapped.ale.getFloat("repeat_action_probability") == 0.5


def test_retro_under_workers_is_the_same_run():
    words = ["env=retro", *SMALL_CNN, *BRIEF, "n_epochs=2"]
    assert_same_run(train(*words, "sampler=process", "sampler.n_workers=2"), train(*words))


def test_retro_takes_other_kinds_of_action():
    run = train("env=retro", "env.kwargs.use_restricted_actions=discrete", *BRIEF, "n_epochs=1")
    with rlrun.load_policy(run).make_env() as env:
        assert env.action_space.n == 126


def test_minigrid_stacks_frames_beside_its_mission():
    assert table(train("env=minigrid", "env.frame_stack=3", *BRIEF, "n_epochs=1"))


def test_the_seed_fixes_every_bsuite_experiment_whatever_came_before():
    from bsuite.bsuite import EXPERIMENT_NAME_TO_ENVIRONMENT as LOADERS

    def episode(env, seed):
        record = [env.reset(seed=seed)]
        for step in range(30):
            record.append(env.step(step % 2))
            if any(record[-1][2:4]):
                break
        return record

    with assembled("env=bsuite") as (*_, factory):
        for factory.id in [name for name in LOADERS if "mnist" not in name]:  # which downloads
            used = factory.make()
            episode(used, 1)
            np.testing.assert_equal(episode(used, 2), episode(factory.make(), 2), factory.id)
        factory.id = "catch"
        assert len({factory.make().reset(seed=seed)[0].argmax() for seed in range(40)}) == 5


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("env=atari env.id=Pnog", "Did you mean env.id=ALE/Pong-v5?"),
        ("env=atari env.id=BreakoutNoFrameskip-v4", "ALE/Breakout-v5 env.frame_stickiness=0"),
        ("env=atari env.kwargs.obs_type=ram", "use env.observe"),
        ("env=atari env.kwargs.mode=99", "cannot be made with env.kwargs {'mode': 99}"),
        ("env=atari env.observe=ram", "Use policy=mlp"),
        ("env=bsuite env.id=cach/0", "Did you mean catch?"),
        ("env=bsuite env.id=catch/20", "catch/0 to catch/19"),
        ("env=bsuite env.kwargs.row=5", "Did you mean env.kwargs.rows?"),
        ("env=dm_control env.id=walker_walk", "Did you mean env.id=dm_control/walker-walk-v0?"),
        ("env=minigrid env.id=MiniGrid-Emty-8x8-v0", "Did you mean env.id=MiniGrid-Empty-8x8-v0?"),
        ("env=minigrid env.observation_keys=null", "mission"),
        ("env=retro env.id=Airstriker-Genesis", "Did you mean env.id=Airstriker-Genesis-v0?"),
        ("env=retro env.id=SonicTheHedgehog-Genesis-v0", "stable_retro.import"),
        ("env=retro env.kwargs.state=Level9", "Did you mean Level1?"),
        ("env=retro env.kwargs.stat=Level1", "Did you mean env.kwargs.state?"),
        ("env=fetch", "a MuJoCo before 3.12"),
    ],
)
def test_bad_input(words, advice):
    assert advice in refused(*words.split())


@pytest.mark.parametrize("game", ["Breakout", "MontezumaRevenge", "Pong"])
def test_a_seeded_atari_reset_loads_no_rom_and_plays_as_ale_does(game, monkeypatch):
    import ale_py

    def episode(env, seed):
        actions = np.random.default_rng(seed).integers(env.action_space.n, size=100)
        return [env.reset(seed=seed), *map(env.step, actions)]

    ours, theirs = gym.make(find_game(game)), gym.make(f"ALE/{game}-v5")
    wanted = [episode(theirs, seed) for seed in (1, 2, 1)]
    monkeypatch.delattr(ale_py.AtariEnv, "load_game")
    np.testing.assert_equal([episode(ours, seed) for seed in (1, 2, 1)], wanted)


@pytest.mark.parametrize("game", ["Backgammon", "VideoCheckers"])
def test_a_game_with_no_idle_action_trains(game):
    run = train("env=atari", f"env.id={game}", *SMALL_CNN, *BRIEF, "n_epochs=1")
    assert column(run, "steps") == [32]


@pytest.mark.parametrize(
    ("words", "seconds_a_step"),
    [
        (["env=atari", *SMALL_CNN], 4 / 60),
        (["env=multi", "env.tasks=[ALE/Pong-v5]", "env.kwargs.obs_type=ram"], 4 / 60),
        (["env=dm_control", "env.id=walker-walk"], 0.025),
        (["env=retro", "env.frame_skip=4", *SMALL_CNN], 4 / 60),
    ],
    ids=["atari", "multi", "dm_control", "retro"],
)
def test_a_video_lasts_as_long_as_its_episode(words, seconds_a_step):
    import imageio_ffmpeg

    run = train(*words, *BRIEF, "n_epochs=1")
    process = start("eval", run, "--video=out.mp4")
    _, err = process.communicate()
    assert process.returncode == 0, err
    _, seconds = imageio_ffmpeg.count_frames_and_secs("out.mp4")
    assert seconds == pytest.approx(26 * seconds_a_step, abs=0.1)  # 25 steps and the reset
