from contextlib import closing
from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.envs.vector import SerialEnvs
from rlrun.errors import RunError
from rlrun.nets.policy import RandomActor
from rlrun.run import serialization
from rlrun.sampling import collector as collector_module
from rlrun.sampling.collector import Collector
from rlrun.sampling.episodes import ended_episodes
from rlrun.types import Batch, BatchSize
from tests.sampling.support import assert_same_batch
from tests.support import assembled, cli, column, train
from tests.toys import toy
from tests.toys.walks import Unrepeatable, Walk


@pytest.fixture(scope="module")
def spaces():
    with assembled(*toy("Walk")) as (algorithm, _, _):
        return algorithm.policy.spaces


@pytest.fixture(scope="module")
def actor(spaces):
    return RandomActor(spaces)


@pytest.fixture(scope="module")
def over(spaces):
    return lambda *envs, seed=0, first=0: Collector(
        SerialEnvs(envs, spaces), seed=seed, first=first, n_envs=first + len(envs)
    )


class Counter(RandomActor):
    """Its memory counts its steps."""

    def act(self, observation, state, noise):
        return super().act(observation, state, noise)[0], state + 1


def test_episodes_of_3_and_5_steps_side_by_side(over, actor):
    batch = over(Walk([3]), Walk([5])).steps(actor, 15)
    clock = np.arange(15)[:, None] % [3, 5]
    assert np.array_equal(batch.step, clock)
    assert np.array_equal(batch.terminated, clock == [2, 4])
    assert np.array_equal(batch.observation[..., 0], clock)
    assert np.array_equal(batch.next_observation[..., 0], clock + 1)  # never the next episode's
    going = ~batch.done[:-1]
    assert np.array_equal(batch.observation[1:][going], batch.next_observation[:-1][going])
    episodes = ended_episodes(batch)
    assert [episode.length for episode in episodes] == [3, 5, 3, 3, 5, 3, 3, 5]
    assert episodes[4].score == pytest.approx(batch.reward[5:10, 1].sum())


def test_memory_starts_at_zero_in_each_episode_and_lasts_across_calls(over, spaces):
    collector, actor = over(Walk([3]), Walk([5])), Counter(spaces, state_size=1)
    batch = Batch.join([collector.steps(actor, 4) for _ in range(3)], axis=0)
    assert np.array_equal(batch.state[..., 0], batch.step)
    assert np.array_equal(batch.next_state[..., 0], batch.step + 1)


@given(cuts=st.lists(st.integers(1, 20), min_size=2, max_size=5))
@settings(max_examples=15)
def test_episodes_go_on_from_one_call_to_the_next(over, actor, cuts):
    collector = over(Walk(), Walk())
    pieces = [collector.steps(actor, count) for count in cuts]
    assert_same_batch(Batch.join(pieces, axis=0), over(Walk(), Walk()).steps(actor, sum(cuts)))


@pytest.mark.parametrize("size", [BatchSize(steps=40), BatchSize(episodes=5)])
def test_an_environments_experience_does_not_depend_on_its_neighbours(over, actor, size):
    together, alone = over(Walk([200]), Walk()), over(Walk(), first=1)
    for _ in range(2):
        both, one = together.collect(actor, size), alone.collect(actor, size)
        assert_same_batch(both.map(itemgetter(np.s_[: len(one.valid), 1:])), one)


def test_every_seed_environment_and_episode_is_different(over, actor):
    batches = [over(Walk([1]), Walk([1]), seed=seed).steps(actor, 5) for seed in (0, 1)]
    assert len(np.unique([batch.observation[..., 1] for batch in batches])) == 20
    assert len(np.unique([batch.action for batch in batches])) == 20


@pytest.mark.parametrize("episodes", [1, 3, 8])
def test_whole_episodes_are_shared_out_in_advance(over, actor, episodes):
    lengths = np.array([2, 150, 5])
    collector = over(*(Walk([length]) for length in lengths))
    collector.steps(actor, 3)  # leaves episodes half done, which must not count
    batch = collector.collect(actor, BatchSize(episodes=episodes))
    quota = BatchSize(episodes=episodes).episodes_each(3)
    assert (batch.done & batch.valid).sum(axis=0).tolist() == quota
    assert np.array_equal(batch.valid, np.arange(len(batch.valid))[:, None] < quota * lengths)
    assert not batch.reward[~batch.valid].any() and not batch.done[~batch.valid].any()


def test_an_endless_episode_is_cut_when_whole_ones_are_wanted(over, actor, monkeypatch, caplog):
    monkeypatch.setattr(collector_module, "LONGEST_EPISODE", 20)
    batch = over(Walk([-1])).collect(actor, BatchSize(episodes=1))
    assert batch.truncated[:, 0].tolist() == [False] * 19 + [True]
    assert "env.max_episode_length" in caplog.text


def test_a_time_limit_truncates_and_the_run_logs_true_lengths():
    words = [*toy("Walk", lengths=[9]), "env.max_episode_length=4", "sampler.n_envs=2"]
    with assembled(*words) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(steps=15))
    assert batch.valid.shape == (8, 2) and not batch.terminated.any()
    assert np.array_equal(batch.truncated, batch.step == 3)
    assert column(train(*words, "batch_size=16", "n_epochs=1"), "length_mean") == [4]


class Spoilt(Walk):
    def __init__(self, part, value):
        super().__init__([30])
        self.part, self.value, self.steps = part, value, 0

    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=seed)
        spoilt = self.part == "reset" and self.steps
        return observation + (self.value if spoilt else 0), info

    def step(self, action):
        outcome = list(super().step(action))
        self.steps += 1
        if self.steps == 37 and self.part != "reset":
            outcome[self.part == "reward"] += self.value
        return tuple(outcome)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("observation", r"environment's observation is .* step 37 of environment 5 \(step 7 of"),
        ("reward", r"environment's reward is .* step 37 of environment 5 \(step 7 of"),
        ("reset", r"observation from reset is .* step 31 of environment 5 \(step 1 of"),
    ],
)
def test_a_value_that_is_no_number_is_named(over, actor, part, message, value):
    with pytest.raises(RunError, match=message):
        over(Walk(), Spoilt(part, value), first=4).steps(actor, 50)


def test_an_action_that_is_no_number_never_reaches_the_environment(over, spaces):
    class Broken(RandomActor):
        def act(self, observation, state, noise):
            return noise * np.nan, state

    env = Walk()
    with pytest.raises(RunError, match="policy's action is NaN"):
        over(env).steps(Broken(spaces), 1)
    assert env.t == 0


def test_nan_fails_the_run_and_leaves_the_last_checkpoint(tmp_path):
    (tmp_path / "spoilt.py").write_text(
        "from tests.sampling.test_collector import Spoilt\n"
        "def make(): return Spoilt('reward', float('nan'))\n"
    )
    words = ["sampler.n_envs=1", "batch_size=30", "checkpoint.every=1", "run_dir=run"]
    result = cli("env=gym", "env.id=spoilt.py:make", *words)
    assert result.status == 1 and "step 37 of environment 0" in result.err
    assert [path.name for path in (tmp_path / "run/checkpoints").iterdir()] == ["epoch_000001"]


@pytest.mark.parametrize("before", [0, 1, 7, 25])
@pytest.mark.parametrize("size", [BatchSize(steps=60), BatchSize(episodes=3)])
def test_any_collector_can_take_over_a_saved_environment(over, spaces, tmp_path, before, size):
    actor = Counter(spaces, state_size=2)
    first, heir = over(Walk(), Walk([7]), Walk()), over(Walk([7]), Walk(), first=1)
    if before:
        first.steps(actor, before)
    serialization.save({"envs": first.snapshots()}, tmp_path / "state")
    assert heir.restore(serialization.load(tmp_path / "state")["envs"][1:]) == []
    whole, part = first.collect(actor, size), heir.collect(actor, size)
    assert_same_batch(whole.map(lambda array: array[: len(part.valid), 1:]), part)


def test_taking_snapshots_changes_nothing(over, actor):
    watched, left = over(Walk()), over(Walk())
    for _ in range(3):
        watched.snapshots()
        assert_same_batch(watched.steps(actor, 5), left.steps(actor, 5))


@pytest.mark.parametrize(("kind", "replay"), [(Unrepeatable, True), (Walk, False)])
def test_what_cannot_be_restored_starts_afresh_with_one_warning(over, actor, kind, replay):
    first, heir = (over(kind([30]), kind([30])) for _ in range(2))
    before = first.steps(actor, 5)
    (warning,) = heir.restore(first.snapshots(), replay=replay)
    assert "fresh episodes" in warning
    after = heir.steps(actor, 5)
    assert not after.step[0].any()
    assert not np.array_equal(after.observation[0], before.observation[0])
    assert np.array_equal(after.action, first.steps(actor, 5).action)


@pytest.mark.parametrize("env", [["env=hopper"], ["env=gym", "env.id=Taxi"]])
def test_environments_that_get_no_episode_stay_out_of_the_way(env):
    with assembled(*env, "env.max_episode_length=9") as (algorithm, _, factory):
        policy = algorithm.policy
        with closing(factory.make_vector(3, policy.spaces)) as envs:
            batch = Collector(envs, seed=0).collect(policy.actor(), BatchSize(episodes=1))
    assert batch.valid[:, 0].all() and not batch.valid[:, 1:].any()
