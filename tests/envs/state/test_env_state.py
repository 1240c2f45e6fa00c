"""What an environment carries between episodes is saved, with no help from its author."""

import json
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

import rlrun
from tests.support import (
    assert_resumes_exactly,
    assert_same_run,
    checkpoints,
    cli,
    column,
    evaluate,
    files,
    refused,
    table,
    train,
)
from tests.toys import carrying, toy

# 19 steps of each environment in an epoch, so that checkpoints fall in mid-episode.
SMALL = ["algo=vpg", "batch_size=38", "sampler.n_envs=2", "n_epochs=2"]


@pytest.fixture(autouse=True)
def from_the_first_level(monkeypatch):
    monkeypatch.setattr(carrying.InAClass, "episodes", 0)
    monkeypatch.setattr(carrying, "episodes", 0)


def found(run):
    return json.loads((run / "run.json").read_text())["environment"]


def levels(run):
    return [float(row["return"]) // 40 for row in table(run, "episodes.csv")]


def moves():
    return len(Path("moves.txt").read_text().split())


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "way", "more"),
    [
        (carrying.Helper, "state", []),
        (carrying.helper_under_wrappers, "state", ["env.frame_stack=2", "env.frame_skip=2"]),
        (carrying.Simulated, "replay", ["env.frame_stack=2"]),
        (carrying.SimulatedWithGlobalNoise, "replay", []),
        (carrying.SavesOnlyItsLevel, "replay", []),
        (carrying.SavesOnlyItsLevel, "replay", ["env.frame_stack=2"]),
        (carrying.ConnectsLate, "replay", []),
        (carrying.HandleForEachEpisode, "replay", []),
        (carrying.InAClass, "state", []),
        (carrying.InAGlobal, "state", []),
        (carrying.Anneals, "state", []),
        (carrying.in_a_closure, "state", []),
        (carrying.PrivateGenerators, "state", []),
        (carrying.Unseeded, "state", []),
        (carrying.Menagerie, "state", []),
        (carrying.Table, "state", ["env.kwargs.late=true"]),
        (carrying.Visits, "state", []),
        (carrying.Heavier, "replay", []),
        (carrying.Thicker, "replay", ["batch_size=700"]),
        pytest.param(carrying.wrapped_lander, "replay", [], marks=pytest.mark.suite),
        pytest.param(carrying.Dated, "replay", [], marks=pytest.mark.suite),
        pytest.param(carrying.Ledger, "replay", ["batch_size=150"], marks=pytest.mark.suite),
        (carrying.Delegates, "state", []),
        (carrying.Corridor, "state", []),
        (carrying.Piped, "replay", []),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_it_resumes_exactly(env, way, more):
    run = assert_resumes_exactly(*toy(env), *SMALL, "eval.every=1", "eval.episodes=2", *more)
    assert found(run)["resume"] == way
    assert not found(run)["isolated"]


def test_a_second_resume_is_as_exact_as_the_first():
    given = [*toy(carrying.Simulated), *SMALL]
    run = train(*given, "n_epochs=1")
    for epochs in (2, 3, 4):
        train(f"resume={run}", f"n_epochs={epochs}", "trust=true")
    assert_same_run(run, train(*given, "n_epochs=4"))
    assert max(levels(run)) == 3


def test_each_task_of_several_keeps_its_own():
    tasks = [f"{carrying.__name__}:{name}" for name in ("Helper", "Simulated", "SavesOnlyItsLevel")]
    assert_resumes_exactly("env=multi", f"env.tasks=[{','.join(tasks)}]", *SMALL, "batch_size=94")


@pytest.mark.parametrize("env", [carrying.Helper, carrying.SavesOnlyItsLevel])
def test_the_level_is_kept_where_episodes_start_afresh(env):
    run = train(*toy(env), *SMALL, "env.replay_on_resume=false")
    before = levels(run)
    assert "fresh episodes" in cli(f"resume={run}", "n_epochs=3", "trust=true").err
    assert min(levels(run)[len(before) :]) >= before[-1] == 1


@pytest.mark.parametrize("env", [carrying.InAClass, carrying.InAGlobal])
def test_neither_the_trial_nor_evaluations_move_a_count_that_instances_share(env, monkeypatch):
    plain = train(*toy(env), *SMALL, "n_epochs=4", "env.replay_on_resume=false")
    monkeypatch.setattr(carrying.InAClass, "episodes", 0)
    monkeypatch.setattr(carrying, "episodes", 0)
    watched = train(*toy(env), *SMALL, "n_epochs=4", "eval.every=1")
    assert table(watched, "episodes.csv") == table(plain, "episodes.csv")
    assert max(levels(plain)) == 1


@pytest.mark.long
@pytest.mark.parametrize("env", [carrying.Helper, carrying.Simulated, carrying.SavesOnlyItsLevel])
def test_evaluation_plays_the_level_that_training_had_reached(env):
    kept = ["n_epochs=3", "eval.every=1", "eval.episodes=2", "checkpoint.keep=all"]
    run = train(*toy(env), *SMALL, *kept, "checkpoint.every=1")
    # They have begun 5, 10 and 15 episodes, and evaluation begins one more.
    assert [score // 40 for score in column(run, "eval/return_mean")] == [1, 1, 2]
    assert evaluate(run)["return_mean"] == column(run, "eval/return_mean")[-1]
    assert evaluate(run, "--episodes=40")["return_mean"] // 40 == 2
    assert evaluate(run, "--checkpoint=1")["return_mean"] // 40 == 1
    played = rlrun.load_policy(run, trust=True).make_env()
    played.reset(seed=0)
    assert played.step(0)[1] // 10 == 2


def test_a_rebuilt_environment_is_filmed_at_its_level():
    run = train(*toy(carrying.Rebuilds), *SMALL)
    assert evaluate(run, "--episodes=1", "--video=v.mp4") == evaluate(run, "--episodes=1")
    assert rlrun.load_policy(run, trust=True).make_env().unwrapped.g == 6


def test_evaluation_names_a_rebuilt_environment_that_could_not_be_saved():
    run = train(*toy(carrying.Rebuilds), *SMALL, "env.kwargs.shaped=true")
    assert "replaced Rebuilds.env" in cli("eval", run, "--trust").err


def test_evaluation_goes_on_through_a_data_set():
    run = train(*toy(carrying.Table), *SMALL)  # whose environments have read 10 rows each
    result = evaluate(run, "--episodes=6")
    assert result["return_mean"] // 40 == 12
    assert result["return_std"] > 30


def test_a_copy_without_the_environments_state_says_so():
    run = train(*toy(carrying.Helper), *SMALL)
    (checkpoints(run)[-1] / "sampler.pt").unlink()
    result = cli("eval", run, "--trust")
    assert result.status == 0
    assert "the environment starts as new" in result.err


@pytest.mark.parametrize("late", ["false", "true"])
def test_a_large_table_adds_nothing_to_a_checkpoint(late):
    def size(megabytes):
        given = [f"env.kwargs.megabytes={megabytes}", f"env.kwargs.late={late}"]
        run = train(*toy(carrying.Table), *SMALL, *given)
        return (checkpoints(run)[-1] / "sampler.pt").stat().st_size

    assert abs(size(32) - size(2)) < 200


def test_an_iterator_is_named_at_the_start_and_on_a_resume():
    result = cli(*toy(carrying.Iterates), *SMALL, "run_dir=run")
    assert "Iterates.levels cannot be saved" in result.err
    assert "Iterates.levels" in cli("resume=run", "n_epochs=3", "trust=true").err


def test_a_growing_list_of_what_cannot_be_saved_is_named():
    assert "Hoards.hoard cannot be saved" in cli(*toy(carrying.Hoards), *SMALL).err


def test_state_that_is_out_of_sight_is_named():
    assert "inside CountsOutOfSight.count" in cli(*toy(carrying.CountsOutOfSight), *SMALL).err


def test_no_secret_is_saved_with_the_state(monkeypatch):
    monkeypatch.setenv("LAMPS", "hunter2-lamps")
    given = [*toy(carrying.LogsIn), *SMALL, "env.kwargs.password=${oc.env:LAMPS}"]
    run = assert_resumes_exactly(*given)
    assert not any(b"hunter2" in content for content in files(run).values() if content)


def test_a_robot_is_never_sent_an_action_twice():
    run = train(*toy(carrying.Robot), *SMALL, "sampler.n_envs=1")
    assert 0 < moves() - 76 < 25  # the trial
    before, level = moves(), levels(run)[-1]
    result = cli(f"resume={run}", "n_epochs=3", "trust=true")
    assert "fresh episodes" in result.err
    assert moves() == before + 38
    assert levels(run)[-1] > level > 0


def test_with_replays_turned_off_there_is_no_trial():
    train(*toy(carrying.Robot), *SMALL, "env.replay_on_resume=false")
    assert moves() == 76


def test_a_replay_stops_at_its_first_difference():
    run = train(*toy(carrying.Rig), *SMALL, "sampler.n_envs=1")
    before = moves()
    Path("bumped").touch()
    assert "another episode" in cli(f"resume={run}", "n_epochs=3", "trust=true").err
    assert moves() == before + 1 + 38


def test_nothing_that_is_refused_takes_a_step():
    given = [*toy(carrying.Rig), *SMALL]
    for fault in ("algo=sac", "algo.lr=-1", "init_from=nowhere", "batch_size=1e12"):
        refused(*given, fault)  # which holds that no file is written
    run = train(*given, "stop.return_recent=0")
    for fault in ("seed=1", "algo.lr=-1", "algo.lr=0.5", "n_epochs=1"):
        refused(f"resume={run}", "trust=true", fault)
    assert "stop.return_recent" in refused(f"resume={run}", "trust=true", "run_dir=fork")
    before = moves()
    rlrun.load_policy(run, trust=True)
    assert moves() == before


@pytest.mark.long
def test_an_export_takes_no_step():
    run = train(*toy(carrying.Robot), *SMALL)
    before = moves()
    assert cli("export", run, "--trust", "--out=policy.onnx").status == 0
    assert moves() == before


def test_one_object_cannot_be_several_environments():
    assert "same object each time" in refused(*toy(carrying.the_same_lamp), *SMALL)
    train(*toy(carrying.the_same_lamp), *SMALL, "sampler.n_envs=1")


def test_the_trial_opens_no_more_instances_than_training_does():
    assert not found(train(*toy(carrying.OnlyOne), *SMALL, "sampler.n_envs=1"))["isolated"]


@pytest.mark.long
@pytest.mark.parametrize("sampler", ["local", "process"])
def test_instances_that_share_a_world_train_as_if_they_did_not(sampler):
    given = [*SMALL, "eval.every=2", "eval.episodes=2", f"sampler={sampler}"]
    run = assert_resumes_exactly(*toy(carrying.OneBoard), *given, stop=1, end=2)
    assert found(run)["isolated"]
    assert_same_run(run, train(*toy(carrying.Helper), *given))


@pytest.mark.long
def test_a_simulator_that_allows_one_instance_gets_a_process_for_each():
    assert found(train(*toy(carrying.OnlyOne), *SMALL))["isolated"]


@pytest.mark.long
def test_a_world_that_processes_share_too_is_refused():
    result = cli(*toy(carrying.OneFile), *SMALL)
    assert result.status == 2
    assert "even from separate processes" in result.err


@pytest.mark.long
def test_a_shared_world_is_found_where_no_seed_fixes_an_episode(monkeypatch):
    name = "Noisy-v0"  # and registered by the script, which no other process runs
    monkeypatch.setitem(gym.registry, name, EnvSpec(name, carrying.NoisyBoard))
    assert found(train("env=gym", f"env.id={name}", *SMALL))["isolated"]


@pytest.mark.long
def test_a_run_on_workers_outlives_a_crash_in_its_trial():
    result = cli(*toy(carrying.CrashesOnce), *SMALL, "sampler=process")
    assert result.status == 0
    assert "in its start-up check, which begins again" in result.err
