"""Where `algo.expert=` finds demonstrations, and the copy that a run keeps."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlrun
from tests.support import TINY, assert_same_run, checkpoints, cli, refused, train
from tests.toys import expert, toy

PENDULUM = ["env=pendulum", "env.max_episode_length=10", "~tuned", "policy.hidden_sizes=[4]", *TINY]
BC = ["algo=bc", "algo.expert_episodes=4", "algo.lr_schedule=constant", *PENDULUM]
WRAPPED = "env.wrappers=[gymnasium.wrappers.FlattenObservation]"


def teacher(*words):
    return train("algo=trpo", *PENDULUM, "checkpoint.every=1", *words)


def copy_in(run):
    return dict(np.load(run / "copies/expert.npz"))


@pytest.mark.long
def test_a_run_outlives_its_expert_and_can_be_moved():
    source = teacher("run_dir=é, =x")
    words = [*BC, "algo.expert=é, =x", "checkpoint.every=1"]
    whole, run = train(*words, "n_epochs=4"), train(*words, "run_dir=first")
    shutil.rmtree(source)
    fork = train(f"resume={checkpoints(run)[0]}", "n_epochs=4")
    train(*words, "run_dir=first", "n_epochs=3")  # as a requeued job would
    assert_same_run(train(f"resume={run.rename('moved')}", "n_epochs=4"), whole)
    assert_same_run(fork, whole)
    assert "algo.expert is" in refused("resume=moved", "n_epochs=5", "algo.expert=other")
    shutil.rmtree("moved/copies")
    assert "expert.npz is missing" in refused("resume=moved", "n_epochs=5")
    assert cli("eval", "moved").status == 0


def test_the_copy_serves_as_the_source_did():
    run = train(*BC, f"algo.expert={teacher()}")
    assert_same_run(train(*BC, f"algo.expert={run}/copies/expert.npz"), run)


@pytest.mark.long
def test_the_last_checkpoints_share_the_episodes():
    source = teacher("n_epochs=3", "checkpoint.keep=all", "env.action_scale=0.5")
    for path, epochs in ((source, [3, 3, 2, 2]), (checkpoints(source)[1], [2, 2, 1, 1])):
        shown = copy_in(
            train(*BC, "n_epochs=1", f"algo.expert={path}", "algo.expert_checkpoints=2")
        )
        policies = {epoch: rlrun.load_policy(source, checkpoint=epoch) for epoch in set(epochs)}
        firsts = zip(epochs, shown["observation"][::10], shown["action"][::10], strict=True)
        for epoch, observation, action in firsts:
            assert policies[epoch].act(observation) == pytest.approx(action, abs=1e-5)
        assert len(np.unique(shown["observation"][::10], axis=0)) == 4
    words = [*BC, f"algo.expert={source}"]
    assert "checkpoint.keep=4" in refused(*words, "algo.expert_checkpoints=4")
    assert "too few" in refused(*words, "algo.expert_checkpoints=3", "algo.expert_episodes=2")
    message = refused(*words, "env=cartpole")
    assert f"{source} do not fit" in message
    assert "observation has shape (3,), and the environment's has (4,)" in message


def test_saved_episodes_are_an_expert():
    assert cli("eval", teacher(), "--episodes=3", "--save-episodes", "a b.npz").status == 0
    result = cli(*BC, "algo.expert=a b.npz")
    assert result.status == 0, result.err
    assert "Expert: 3 episodes, 30 steps, mean return -" in result.out


def test_a_run_that_names_code_needs_trust_to_be_an_expert_and_not_afterwards():
    source = teacher(WRAPPED)
    message = refused(*BC, f"algo.expert={source}")
    assert "FlattenObservation" in message
    assert "trust=true" in message
    run = train(*BC, f"algo.expert={source}", "trust=true")
    assert cli(f"resume={run}", "n_epochs=3").status == 0


@pytest.mark.long
def test_a_saved_sweep_cannot_trust_an_expert_by_itself():
    source = teacher(WRAPPED)
    train("-m", *BC, f"algo.expert={source.relative_to(Path.cwd())}", "trust=true", "run_dir=sweep")
    record = json.loads(Path("sweep/sweep.json").read_text())
    record["overrides"].append("trust=true")
    Path("other").mkdir()
    Path("other/sweep.json").write_text(json.dumps(record))
    assert "FlattenObservation" in refused("resume=other")
    assert cli("resume=other", "trust=true").status == 0


def test_a_function_is_not_needed_again():
    Path("my_expert.py").write_text("def act(observation, env):\n    return env.unwrapped.g / 8\n")
    run = train(*BC, "algo.expert=my_expert.py:act", "env.action_scale=7")
    assert copy_in(run)["action"] == pytest.approx(np.full((40, 1), 1.25))
    Path("my_expert.py").unlink()
    assert cli(f"resume={run}", "n_epochs=3").status == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "algo.expert needs a value"),
        (["algo.expert=nowhere"], "nowhere does not exist"),
        ([f"algo.expert={'x' * 5000}"], "does not exist"),
        (["algo.expert=."], "is not a run"),
        ([f"algo.expert={__file__}"], "needs the function too"),
        (["algo.expert=gone.py:act"], "algo.expert: there is no file gone.py"),
        (["algo.expert=minari:absent/data-v0"], "downloads nothing"),
        (["algo.expert=rlrun.experts:point"], "env=point"),
        ([expert("greedy").replace(":greedy", ":absent")], "has no function absent"),
        ([expert("greedy")], "may take info and env"),
        ([expert("half")], "gave [0.5], which is no action in Discrete(2)"),
        ([expert("left")], "gave -1"),
        ([expert("stay"), "algo.expert_episodes=0"], "algo.expert_episodes=0 is not allowed"),
    ],
)
def test_a_bad_expert_is_refused(words, message):
    assert message in refused("algo=bc", *toy("Exit"), *words)
