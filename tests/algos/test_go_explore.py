from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from rlrun.algos.go_explore import Archive, StickyRandomActor
from rlrun.envs.tasks.go_explore import ArchiveEntry
from tests.support import (
    TINY,
    assembled,
    assert_resumes_exactly,
    assert_same_run,
    cli,
    column,
    evaluate,
    refused,
    table,
    train,
)
from tests.toys import file_of, id_of, toy
from tests.toys.solved import Lock

LOCK = [
    *("algo=go_explore", *toy("Lock"), "sampler.n_envs=4"),
    *("algo.explore_steps=4", "algo.action_repeat=1", "batch_size=400", "n_epochs=5"),
]
FUNCTION = f"algo.cell_function={id_of('digits_right')}"


def place(cell, score=0.0, steps=0):
    return ArchiveEntry(cell, score, np.zeros((steps, 1), np.float32), np.zeros(0, np.uint8))


def replayed(run, env):
    """The return of the saved trajectory, without rlrun."""
    with np.load(run / "best_trajectory.npz") as saved:
        env.reset(seed=int(saved["seed"][0]))
        return sum(env.step(action)[1] for action in saved["action"])


@pytest.mark.long
@pytest.mark.parametrize(
    "cells", [[], ["env.kwargs.shown_as=image", "env.frame_stack=2"], [FUNCTION]], ids=str
)
def test_it_opens_a_lock_by_the_shortest_way_and_the_file_replays(cells):
    run = train(*LOCK, *cells)
    assert column(run, "cells")[-1] == 12
    assert (column(run, "return_recent")[-1], column(run, "length_mean")[-1]) == (1, 12)
    assert column(run, "steps")[-1] == 2000
    assert replayed(run, Lock()) == 1
    result = evaluate(run)
    assert (result["return_mean"], result["length_mean"], result["episodes"]) == (1, 12, 1)


@pytest.mark.long
def test_where_every_step_costs_the_best_trajectory_is_a_whole_episode_and_can_be_cloned():
    words = ["algo=go_explore", "env=mountain_car", "algo.cell_width=[0.1,0.01]"]
    run = train(*words, "total_steps=12000")
    assert -200 < replayed(run, gym.make("MountainCar-v0")) == column(run, "return_mean")[-1] < -80
    clone = ["algo=bc", "env=mountain_car", "n_epochs=1", "batch_size=8"]
    assert "best_trajectory.npz" in refused(*clone, f"algo.expert={run}")
    train(*clone, f"algo.expert={run}/best_trajectory.npz")


def test_it_stops_at_the_score_that_is_asked_for():
    run = train(*LOCK, "n_epochs=50", "batch_size=64", "stop.return_recent=1")
    *before, last = (row["return_recent"] for row in table(run))
    assert (set(before), float(last)) == ({""}, 1)


def test_a_trajectory_that_has_got_nowhere_is_no_result():
    words = [
        "algo=go_explore",
        "env=mountain_car",
        *TINY,
        "stop.return_recent=-150",
        "eval.every=1",
    ]
    run = train(*words)
    assert (column(run, "epoch"), column(run, "eval/return_mean")) == ([1, 2], [])
    assert not (run / "best_trajectory.npz").exists()
    assert "nothing to play" in refused("eval", run)


def test_the_whole_trajectory_is_replayed_under_a_wrapper_that_repeats_actions():
    twice = "env.wrappers=[{_target_:gymnasium.wrappers.MaxAndSkipObservation,skip:2}]"
    run = train("algo=go_explore", "env=cartpole", twice, *TINY)
    assert evaluate(run)["return_mean"] == column(run, "return_mean")[-1]


@pytest.mark.long
def test_workers_explore_alike_with_the_users_function():
    workers = ["sampler=process", "sampler.n_workers=2"]
    run = assert_resumes_exactly(*LOCK, FUNCTION, *workers, end=5)
    assert_same_run(run, train(*LOCK, FUNCTION))


def test_a_users_function_needs_trust():
    run = train("algo=go_explore", "env=cartpole", *TINY, f"algo.cell_function={id_of('lean')}")
    assert "algo.cell_function" in refused("eval", run)


def test_an_environment_that_ignores_its_seed_stops_the_run():
    result = cli(*LOCK, "env.kwargs.seeded=false")
    assert result.status == 1
    assert "cannot return" in result.err


def test_a_place_gives_way_to_a_higher_score_or_else_a_shorter_way():
    archive = Archive(place(0))
    for score, steps, kept in [
        (1, 5, True),
        (1, 5, False),
        (0, 1, False),
        (1, 4, True),
        (2, 9, True),
    ]:
        archive.offer(offered := place(7, score, steps))
        assert (archive.entries[7] is offered) == kept == (archive.seen[7] == 0)
        archive.seen[7] += 1


def test_cells_are_chosen_by_the_inverse_root_of_their_counts():
    archive = Archive(place(0))
    archive.offer(place(1)), archive.offer(place(2))
    archive.seen.update({0: 0, 1: 3, 2: 15})
    counts = Counter(chosen.cell for chosen in archive.choose(np.random.default_rng(0), 7000))
    assert [counts[cell] for cell in range(3)] == pytest.approx([4000, 2000, 1000], abs=150)


def test_an_action_lasts_as_long_as_asked_on_average():
    with assembled(*LOCK) as (algorithm, *_):
        actor = StickyRandomActor(algorithm.policy.spaces, repeat=20)
    noise = actor.draw_noise(np.random.default_rng(0), 100_000)
    assert len(noise) / len(np.unique(noise, axis=0)) == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("env=bandit", "one task"),
        ("env=cartpole policy=mlp", "policy=random"),
        ("env=cartpole batch_episodes=3", "batch_size"),
        ("env=cartpole algo.cell_source=pixels", "algo.cell_source=auto"),
        ("env=cartpole algo.cell_addresses=[3]", "env=atari"),
        ("env=cartpole algo.cell_width=[1,2]", "has 4 values"),
        (f"env=cartpole algo.cell_function={id_of('not_plain')}", "must be numbers"),
        (f"env=cartpole algo.cell_function={file_of('lean')}:absent", "no function absent"),
    ],
)
def test_bad_input(words, advice):
    assert advice in refused("algo=go_explore", *words.split())
