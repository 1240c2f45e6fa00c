"""Any fixed-shape space trains, and the environment only ever gets members of its own."""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rlrun
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec
from tests.support import TINY, column, refused, train
from tests.toys.noise import Strict

INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64]
shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)


@st.composite
def boxes(draw):
    shape = draw(shapes | st.sampled_from([(6, 6), (5, 7, 3), (2, 6, 5), (2, 5, 5, 3)]))
    dtype = draw(st.sampled_from([np.float32, np.float64, np.float16, np.bool, *INTEGERS]))
    if dtype is np.bool:
        return spaces.Box(0, 1, shape, dtype)
    if dtype in INTEGERS:  # Gymnasium cannot sample up to the very ends of the widest
        limits = np.iinfo(dtype)
        values = st.integers(max(limits.min, -(2**62)), min(limits.max, 2**62))
        near = values.map(lambda low: (low, min(low + 3, limits.max)))
        bounds = near | st.tuples(values, values).map(sorted)
    else:
        largest = 2.0**14 if dtype is np.float16 else 2.0**100
        values = st.floats(-largest, largest, width=np.finfo(dtype).bits)
        bounds = st.tuples(values | st.just(-math.inf), values | st.just(math.inf)).map(sorted)
    pairs = np.array(draw(st.lists(bounds, min_size=1, max_size=3)), dtype)
    low, high = (np.resize(ends, shape) for ends in pairs.T)
    return spaces.Box(low, high, shape, dtype)


@st.composite
def multi_discretes(draw):
    shape = draw(shapes.filter(len))
    dtype = draw(st.sampled_from(INTEGERS[:-1]))  # Gymnasium cannot flatten one of uint64
    counts = draw(st.lists(st.integers(1, 6), min_size=1))
    starts = draw(st.lists(st.integers(max(np.iinfo(dtype).min, -100), 100), min_size=1))
    return spaces.MultiDiscrete(np.resize(counts, shape), dtype, start=np.resize(starts, shape))


any_space = st.recursive(
    st.one_of(
        boxes(),
        st.builds(spaces.Discrete, st.integers(1, 40), start=st.integers(-1000, 1000)),
        multi_discretes(),
        st.builds(spaces.MultiBinary, st.integers(1, 5) | shapes.filter(len)),
    ),
    lambda children: (
        st.lists(children, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.text("abc", max_size=2), children, min_size=1).map(spaces.Dict)
    ),
    max_leaves=4,
)


def register(observation, action):
    """The words that choose an environment with these spaces."""
    spec = gym.envs.registration.EnvSpec("Drawn-v0", lambda: Strict(observation, action))
    gym.registry[spec.id] = spec
    return ["env=gym", f"env.id={spec.id}"]


@pytest.fixture(autouse=True)
def unregister():
    yield
    gym.registry.pop("Drawn-v0", None)


def assert_trains(observation, action, algo, policy):
    words = [f"algo={algo}", f"policy={policy}", *TINY, "batch_size=24"]
    try:
        run = train(*register(observation, action), *words)
    except rlrun.InputError as refusal:  # right only for values too close together for float32
        samples = np.float64([spaces.flatten(observation, observation.sample()) for _ in range(9)])
        rounding = np.spacing(np.float32(np.abs(samples).max(axis=0)))
        assert "float32 cannot hold" in str(refusal)
        assert (np.ptp(samples, axis=0) < 10 * rounding)[rounding > 0.01].any()
        return
    assert column(run, "steps") == [24, 48]
    assert np.isfinite(column(run, "kl")).all()
    assert action.contains(rlrun.load_policy(run).act(observation.sample(), stochastic=True))


PAIRS = st.sampled_from([("ppo", "mlp"), ("trpo", "mlp"), ("vpg", "gru")])
ODD = spaces.Discrete(3, start=-1)
NESTED = spaces.Dict(
    arm=spaces.Tuple([spaces.Box(-1, 2, (2,), np.float64), ODD]),
    body=spaces.Dict(count=spaces.Box(0, 500, (), np.int32), lamps=spaces.MultiBinary((2, 2))),
)


@pytest.mark.long
@settings(max_examples=12)
@given(any_space, any_space, PAIRS)
@example(ODD, ODD, ("ppo", "mlp"))
@example(NESTED, NESTED, ("trpo", "lstm"))
@example(spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(-np.inf, np.inf, (2,)), ("ppo", "mlp"))
def test_any_spaces_train(observation, action, pair):
    assert_trains(observation, action, *pair)


@pytest.mark.slow
@settings(max_examples=50)
@given(any_space, any_space, PAIRS)
def test_many_more_spaces_train(observation, action, pair):
    assert_trains(observation, action, *pair)


@settings(max_examples=150)
@given(any_space, st.sampled_from([1.0, 10.0, None]), st.sampled_from([1, 1e4, 1e30]))
def test_any_draw_of_a_policy_decodes_to_a_member(space, scale, size):
    codec, rng = ActionCodec(space, scale), np.random.default_rng(0)
    values = size * rng.standard_normal((8, codec.n_continuous))
    choices = rng.integers(np.array(codec.categories, int), size=(8, len(codec.categories)))
    for action in codec.decode(np.concatenate([values, choices], axis=1, dtype=np.float32)):
        assert space.contains(action)


@settings(max_examples=100)
@given(any_space)
def test_a_row_holds_the_values_that_gymnasium_flattens_to(space):
    codec = ObservationCodec(space, ActionCodec(ODD, 1.0))
    space.seed(0)
    observation, row = space.sample(), codec.empty()
    codec.encode(observation, {}, row)
    pixels = [row[image.columns] for image in codec.images if image.in_bytes]
    values = np.concatenate([*pixels, codec.floats(row)])
    expected = spaces.flatten(space, observation).astype(np.float32)
    np.testing.assert_allclose(np.sort(values), np.sort(expected), rtol=1e-6)


def test_blackjack_trains():
    assert column(train("env=gym", "env.id=Blackjack-v1", *TINY), "policy_changed") == [1, 1]


OTHERS = [
    spaces.Text(5),
    spaces.Sequence(ODD),
    spaces.Graph(spaces.Box(0, 1, (2,)), None),
    spaces.OneOf([ODD, spaces.Box(0, 1)]),
]


@pytest.mark.parametrize("other", OTHERS, ids=lambda space: type(space).__name__)
def test_a_space_of_no_fixed_shape_is_refused_by_name(other):
    message = refused(*register(ODD, spaces.Tuple([ODD, other])))
    assert f"action[1] is a {type(other).__name__} space" in message
    assert "env.wrappers" in message


def test_a_key_that_cannot_be_used_can_be_left_out():
    env = register(spaces.Dict(mission=spaces.Text(5), view=ODD), ODD)
    message = refused(*env)
    assert "observation['mission'] is a Text space" in message
    assert "env.observation_keys" in message
    assert "Did you mean view?" in refused(*env, "env.observation_keys=[veiw]")
    policy = rlrun.load_policy(train(*env, *TINY, "env.observation_keys=[view]"))
    assert ODD.contains(policy.act({"view": 1}))
