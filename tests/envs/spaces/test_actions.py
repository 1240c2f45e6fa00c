import numpy as np
import pytest
from gymnasium import spaces

from rlrun.envs.spaces.actions import ActionCodec
from rlrun.errors import InputError


def decode(space, row, scale=1.0):
    return ActionCodec(space, scale).decode(np.array([row], np.float32))[0]


@pytest.mark.parametrize(
    ("low", "high", "scale", "expected"),
    [
        (2, 6, 1.0, [2, 2, 4, 5, 6]),
        (2, 6, 10.0, [3.4, 3.8, 4, 4.1, 4.6]),
        (-2, 6, None, [-2, -1, 0, 0.5, 3]),
        (-np.inf, np.inf, 1.0, [-3, -1, 0, 0.5, 3]),
        (-1e30, 1e30, 1.0, [-3, -1, 0, 0.5, 3]),
        (0, np.inf, 1.0, [0, 0, 0, 0.5, 3]),
        (5, np.inf, 1.0, [5, 5, 5, 5.5, 8]),
        (-np.inf, -5, 1.0, [-8, -6, -5, -5, -5]),
        (5e6, 5e6 + 4, 1.0, 5e6 + np.array([0, 0, 2, 3, 4])),
        (3, 3, 1.0, [3] * 5),
    ],
)
def test_a_box_is_scaled_to_its_bounds_and_clipped(low, high, scale, expected):
    action = decode(spaces.Box(low, high, (5,), np.float64), [-3, -1, 0, 0.5, 3], scale)
    np.testing.assert_allclose(action, expected, rtol=0, atol=1e-9)


def test_an_integer_box_is_a_choice_if_narrow_and_else_rounded():
    narrow, wide = spaces.Box(-1, 30, (2,), np.int8), spaces.Box(0, 100, (2,), np.uint8)
    assert ActionCodec(narrow, 1.0).categories == [32, 32]
    assert decode(narrow, [0, 31]).tolist() == [-1, 30]
    assert ActionCodec(wide, 1.0).n_continuous == 2
    assert decode(wide, [0.012, 7]).tolist() == [51, 100]


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_an_integer_box_may_reach_the_ends_of_its_dtype(dtype):
    limits = np.iinfo(dtype)
    for low in (limits.min, limits.max - 100):
        space = spaces.Box(np.full(2, low, dtype), np.full(2, limits.max, dtype), dtype=dtype)
        assert space.contains(decode(space, [-1e30, 1e30]))


MIXED = spaces.Dict(
    gear=spaces.Discrete(3, start=-1),
    pedals=spaces.Tuple([spaces.Box(0, 10, (2,)), spaces.MultiBinary(2)]),
)


def test_a_row_has_the_continuous_values_first():
    action = decode(MIXED, [-1, 0, 2, 0, 1])
    assert action["gear"] == 1
    assert [part.tolist() for part in action["pedals"]] == [[0, 5], [0, 1]]


def test_features_are_one_hot_for_each_choice():
    features = ActionCodec(MIXED, 1.0).features(np.array([[-1, 0.5, 2, 0, 1]], np.float32))
    assert features.tolist() == [[-1, 0.5, 0, 0, 1, 1, 0, 0, 1]]


@pytest.mark.parametrize("scale", [1.0, 10.0, None])
def test_fractions_span_the_bounds(scale):
    codec = ActionCodec(spaces.Box(2, 6, (3,)), scale)
    action = codec.decode(codec.spanning(np.array([[0, 0.25, 1]])))[0]
    assert action.tolist() == [2, 3, 6]


def int8(*values):
    return np.array(values, np.int8)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.Discrete(3, start=-1), int8(1, 0, 1)),
        (spaces.MultiDiscrete([2, 3]), (int8(0, 1), int8(1, 1, 0))),
        (spaces.MultiDiscrete([[2], [3]]), ((int8(0, 1),), (int8(1, 1, 0),))),
        (spaces.MultiBinary(3), int8(0, 1, 2)),
        (MIXED, {"pedals": (None, int8(2, 1)), "gear": int8(0, 1, 1)}),
        (MIXED, {"pedals": None, "gear": int8(0, 0, 1)}),
    ],
)
def test_a_mask_allows_what_gymnasium_samples_under_it(space, mask):
    def options(leaf, value):
        if isinstance(leaf, spaces.Dict | spaces.Tuple):
            keys = leaf.keys() if isinstance(leaf, spaces.Dict) else range(len(leaf))
            return [flag for key in keys for flag in options(leaf[key], value[key])]
        if isinstance(leaf, spaces.MultiBinary):
            return np.eye(2)[value].ravel()
        return [] if isinstance(leaf, spaces.Box) else spaces.flatten(leaf, value)

    space.seed(0)
    drawn = np.any([options(space, space.sample(mask)) for _ in range(100)], axis=0)
    assert ActionCodec(space, 1.0).flat_mask(mask).tolist() == drawn.tolist()


@pytest.mark.parametrize("form", [list, tuple, np.array, lambda flags: np.array(flags, float)])
def test_a_mask_may_be_flat(form):
    flags = [True, False, True, True, True, False, True]
    assert ActionCodec(MIXED, 1.0).flat_mask(form(flags)).tolist() == flags


@pytest.mark.parametrize(
    ("space", "mask", "words"),
    [
        (spaces.Discrete(3), [1, 0], "has 2 entries"),
        (spaces.MultiBinary(2), [True, False], "has 4 options"),
        (spaces.Discrete(3), {"a": [1, 0, 1]}, "do not fit"),
        (MIXED, {"gears": [1, 0, 1]}, "gears"),
        (spaces.Tuple([spaces.Discrete(2)]), ([1, 0], [1, 0]), "has 4 entries"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(space, mask, words):
    with pytest.raises(InputError, match=words):
        ActionCodec(space, 1.0).flat_mask(mask)


@pytest.mark.parametrize(
    ("space", "words"), [(spaces.Dict(), "is empty"), (spaces.Discrete(10**9), "MultiDiscrete")]
)
def test_a_space_too_small_or_too_large_is_refused(space, words):
    with pytest.raises(InputError, match=words):
        ActionCodec(space, 1.0)
