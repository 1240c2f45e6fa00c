"""What both samplers do, shown on `process`."""

import logging
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from rlrun.nets.policy import RandomActor
from rlrun.run.episode_stats import EpisodeStats
from rlrun.sampling.workers import pool
from rlrun.types import BatchSize
from tests.sampling.support import SMALL, assert_same_batch, troubled_pid, wait_until
from tests.support import (
    assembled,
    assert_resumes_exactly,
    assert_same_run,
    checkpoints,
    cli,
    column,
    one_agents_algorithms,
    refused,
    thinned,
    train,
)
from tests.toys import needs, toy

pytestmark = pytest.mark.usefixtures("quick_start")

WALK = toy("Walk")
ONE, TWO = (["sampler=process", f"sampler.n_workers={count}"] for count in (1, 2))
OFF_POLICY = ["algo.warmup_steps=12", "batch_size=12", "sampler.n_envs=4", "n_epochs=2"]
JOBS = {
    "mlp": [*SMALL, *WALK],
    "memory": [*SMALL, "env=cartpole", "policy=lstm"],
    "episodes": ["algo=trpo", *WALK, "policy=gru", "batch_episodes=3", "n_epochs=2"],
    "batched": [*SMALL, "env=hopper"],
    "global generators": [*SMALL, *toy("SavesItselfWithGlobalNoise")],
    "off-policy": ["algo=sac", *WALK, *OFF_POLICY],
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.long
def test_one_worker_equals_local(job):
    assert_same_run(train(*JOBS[job], *ONE), train(*JOBS[job]))


@pytest.mark.long
@pytest.mark.parametrize("algo", thinned(one_agents_algorithms()))
def test_every_algorithm_runs_on_workers_as_it_does_locally(algo):
    words = [f"algo={algo}", *needs(algo), *WALK, "batch_size=16", "sampler.n_envs=4", "n_epochs=2"]
    if "warmup_steps" in cli(*words, "--cfg", "job").out:
        words.append("algo.warmup_steps=16")
    assert_same_run(train(*words, *ONE), train(*words))


@pytest.mark.long
@pytest.mark.parametrize("job", JOBS)
def test_a_run_on_workers_resumes_exactly(job):
    assert_resumes_exactly(*JOBS[job], "sampler=process", "sampler.n_workers=3")


@pytest.mark.parametrize(
    "size", [BatchSize(steps=98), BatchSize(episodes=2), BatchSize(episodes=31)]
)
@pytest.mark.long
def test_workers_collect_what_local_does_and_take_over_each_others_state(size):
    """The random actor's arithmetic, unlike a network's, is the same in batches of any width."""
    words, state = [*WALK, "sampler.n_envs=5"], None
    with assembled(*words) as (algorithm, reference, _):
        actor = RandomActor(algorithm.policy.spaces)
        for carrier in (TWO, ["sampler=process", "sampler.n_workers=5"], [], ONE):
            with assembled(*words, *carrier) as (_, sampler, _):
                if state:
                    sampler.load_state_dict(state)
                batch = sampler.collect(actor, size)
                state = sampler.state_dict()
            assert_same_batch(batch, reference.collect(actor, size))
            assert not batch.done[~batch.valid].any() and not batch.reward[~batch.valid].any()


@pytest.mark.long
def test_a_run_resumes_on_another_sampler_and_worker_count(monkeypatch):
    run = train(*SMALL, *WALK, "n_epochs=1")
    for epochs, words in enumerate([ONE, ["sampler=local"]], start=2):
        train(f"resume={run}", "trust=true", f"n_epochs={epochs}", *words)
    assert_same_run(run, train(*SMALL, *WALK, "n_epochs=3"))
    changes = [(3, ["sampler=process"], 3), (9, [], 4), (9, ["sampler.n_workers=2"], 2)]
    for epochs, (cores, words, workers) in enumerate(changes, start=4):
        monkeypatch.setattr(pool, "usable_cores", partial(range, cores))
        result = cli(f"resume={run}", "trust=true", f"n_epochs={epochs}", *words)
        assert result.status == 0 and "not bit for bit" in result.err
        assert f"Workers: {workers} for 4 environments." in result.out
    assert column(run, "steps") == [80, 160, 240, 320, 400, 480]


@pytest.mark.long
def test_the_global_generators_go_on_when_a_run_leaves_its_workers():
    job = [*SMALL, *toy("SavesItselfWithGlobalNoise")]
    run = train(*job, *ONE, "n_epochs=2")
    train(f"resume={run}", "trust=true", "sampler=local", "n_epochs=3")
    train(f"resume={run}", "trust=true", "n_epochs=4")
    assert_same_run(run, train(*job))


@pytest.mark.long
def test_workers_have_global_generators_of_their_own():
    with assembled(*toy("SavesItselfWithGlobalNoise"), *TWO, "sampler.n_envs=2") as (
        algorithm,
        sampler,
        _,
    ):
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(steps=10))
    drift = (batch.next_observation - batch.observation)[..., 1] - batch.action[..., 0].clip(-1, 1)
    assert abs(drift[:, 0] - drift[:, 1]).min() > 1e-3


@pytest.mark.filterwarnings("ignore:The paint")
def test_each_worker_has_one_thread_says_things_once_and_closes_its_environments(caplog):
    caplog.set_level(logging.WARNING)
    with assembled(*toy("Telltale"), *TWO, "threads=2") as (algorithm, sampler, _):
        caplog.clear()
        info = sampler.collect(algorithm.policy.actor(), BatchSize(steps=16)).info
    assert (info["threads"] == 1).all()
    assert Path("python-path").read_text() == repr(os.environ.get("PYTHONPATH") or None)
    assert caplog.text.count("floor is wet") == caplog.text.count("UserWarning: The paint") == 1
    workers = set(info["pid"].astype(int).flat)
    assert len(workers - {os.getpid()}) == 2
    wait_until(lambda: all(Path(f"closed-{pid}").exists() for pid in workers))


def test_batched_physics_starts_no_threads_in_a_worker(lasting):
    def threads(*env):
        with assembled(*env, *ONE) as (algorithm, sampler, _):
            sampler.collect(algorithm.policy.actor(), BatchSize(steps=16))
            workers = psutil.Process(lasting.process.pid).children()
            return max(workers, key=psutil.Process.create_time).num_threads()

    assert threads("env=hopper") == threads("env=cartpole")


@pytest.mark.long
def test_the_users_files_classes_and_relative_paths_work():
    Path("mine/scale.txt").parent.mkdir()
    Path("mine/scale.txt").write_text("0.5")
    Path("mine/beside.py").write_text("from tests.toys.walks import Walk")
    Path("mine/env.py").write_text(
        "import gymnasium as gym\nfrom beside import Walk\n"
        "class Room(gym.spaces.Box): pass\n"
        "class Mine(Walk):\n"
        "    action_space = Room(-1, 1, (1,))\n"
        "    def drift(self): return float(open('mine/scale.txt').read())\n"
    )
    Path("my_parts.py").write_text(
        "import gymnasium as gym\nfrom rlrun.nets.policy import NetworkPolicy\n"
        "class Policy(NetworkPolicy): pass\n"
        "class Double(gym.RewardWrapper):\n    def reward(self, reward): return 2 * reward\n"
    )
    words = [*SMALL, "env=gym", "env.id=mine/env.py:Mine", "env.wrappers=[my_parts.Double]"]
    words.append("policy._target_=my_parts.Policy")
    assert_same_run(train(*words, *ONE), train(*words))


@pytest.mark.long
@pytest.mark.parametrize("name", ["Mine-v0", "__main__:Mine"])
def test_a_script_may_define_the_environment_and_needs_no_main_guard(name):
    Path("script.py").write_text(
        "import gymnasium as gym, rlrun\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "print('The script runs.')\n"
        "class Mine(CartPoleEnv): pass\n"
        "gym.register('Mine-v0', Mine, max_episode_steps=5)\n"
        f"rlrun.train({[*SMALL, 'env=gym', f'env.id={name}', *TWO, 'run_dir=run']})\n"
    )
    output = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert output.count("The script runs.") == 1
    assert (column("run", "length_mean")[0] == 5) == (name == "Mine-v0")


@pytest.mark.long
def test_spares_stand_in_for_a_straggler_which_later_returns():
    words = [*toy("Troubled", trouble="wait", at=9), *TWO, "sampler.spare_workers=1"]
    with assembled(*words, "sampler.n_envs=4") as (algorithm, sampler, _):

        def collect():
            batch = sampler.collect(algorithm.policy.actor(), BatchSize(steps=20))
            assert batch.valid.shape == (5, 4) and batch.valid.all()
            return batch

        collect()
        straggler = psutil.Process(troubled_pid())
        earlier = collect()
        later = collect()
        going = ~earlier.done[-1]  # each worker keeps its columns
        assert np.array_equal(later.observation[0][going], earlier.next_observation[-1][going])
        (behind,) = set(sampler.workers) - set(sampler.active)
        assert len(sampler.state_dict()["envs"]) == 4
        Path("go").touch()
        wait_until(lambda: collect() and behind in sampler.active)
        assert straggler.is_running()


def test_success_stays_with_an_environment_when_workers_change_columns():
    with assembled(*toy("Winner"), *TWO, "sampler.n_envs=2") as (algorithm, sampler, _):
        tally = EpisodeStats(sampler, info_sums=True)
        for _ in range(20):
            tally.collect(algorithm.policy.actor(), BatchSize(steps=10))
            sampler.active.reverse()  # as spares do, though only when the clock has it so
    assert {(end.length, end.success) for end in tally.take_episodes()} == {(7, 0), (12, 1)}


@pytest.mark.long
def test_a_run_with_spares_resumes_with_or_without_them():
    run = train(*SMALL, *WALK, *TWO, "sampler.spare_workers=2", "n_epochs=1")
    for epochs, word in enumerate(["sampler.spare_workers=1", "sampler=local"], start=2):
        train(f"resume={run}", "trust=true", f"n_epochs={epochs}", word)
    assert column(run, "steps") == [80, 160, 240] and checkpoints(run)


@pytest.mark.long
def test_spares_do_not_favour_short_episodes():
    words = ["algo=vpg", *WALK, *TWO, "batch_episodes=8", "n_epochs=2"]
    result = cli(*words, "sampler.spare_workers=1", "run_dir=spared")
    assert result.err.count("Spare workers stay idle") == 1
    assert_same_run("spared", train(*words))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sampler.n_workers=9"], "sampler.n_envs=9"),
        (["sampler.n_workers=0"], "sampler.n_workers=0"),
        (["sampler.n_workers=3", "sampler.spare_workers=1"], "must divide"),
        (["sampler.timeout=0"], "sampler.timeout=0"),
        (["sampler.retries=-1"], "sampler.retries=-1"),
    ],
)
def test_bad_settings_are_refused(words, message):
    assert message in refused("env=cartpole", "sampler=process", *words)
