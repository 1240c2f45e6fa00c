import numpy as np
import pytest
from gymnasium import spaces

from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.errors import InputError, RunError

ACTIONS = ActionCodec(spaces.Discrete(3), 1.0)


def encoded(codec, observation, **info):
    row = codec.empty()
    codec.encode(observation, info, row)
    return row


def picture(*shape):
    return spaces.Box(0, 255, shape, np.uint8, seed=0)


@pytest.mark.parametrize(
    ("given", "axes", "shape"),
    [
        ((64, 64, 3), (2, 0, 1), (3, 64, 64)),
        ((3, 64, 64), (0, 1, 2), (3, 64, 64)),
        ((7, 7, 3), (2, 0, 1), (3, 7, 7)),
        ((5, 5, 20), (2, 0, 1), (20, 5, 5)),
        ((21, 16, 3), (2, 0, 1), (3, 21, 16)),
        ((4, 21, 16), (0, 1, 2), (4, 21, 16)),
        ((9, 8), (0, 1), (1, 9, 8)),
        ((4, 8, 8, 3), (0, 3, 1, 2), (12, 8, 8)),
    ],
)
def test_an_image_is_stored_as_bytes_with_channels_first(given, axes, shape):
    space = picture(*given)
    codec, pixels = ObservationCodec(space, ACTIONS), space.sample()
    row = encoded(codec, pixels)
    assert [image.shape for image in codec.images] == [shape]
    assert row.dtype == np.uint8
    assert row.nbytes < pixels.nbytes + 4
    assert (row[: pixels.size] == pixels.transpose(axes).ravel()).all()


@pytest.mark.parametrize(
    ("space", "is_image"),
    [
        (picture(128), False),
        (picture(4, 128), False),
        (spaces.Box(0, 1, (10, 5)), False),
        (spaces.Box(-np.inf, np.inf, (32, 348)), False),
        (spaces.Box(0, 1, (84, 84)), True),
        (spaces.Box(0, 1, (10, 10, 4), bool), True),
    ],
)
def test_what_counts_as_an_image(space, is_image):
    assert bool(ObservationCodec(space, ACTIONS).images) == is_image


def test_pixels_mask_vector_and_last_action_share_a_row():
    space = spaces.Dict(
        eye=picture(5, 5), gear=spaces.Discrete(3, start=-1), speed=spaces.Box(0, 9, (1,))
    )
    codec = ObservationCodec(space, ACTIONS, masked=True, previous_action=True)
    observation = {"speed": [2.5], "gear": 1, "eye": np.full((5, 5), 7)}
    row = encoded(codec, observation, action_mask=[1, 0, 1])
    assert codec.floats(row)[codec.vector].tolist() == [0, 0, 1, 2.5, 0, 0, 0]
    codec.remember(np.array([[1.0]]), row[None])
    assert codec.floats(row)[codec.vector].tolist() == [0, 0, 1, 2.5, 0, 1, 0]
    assert codec.floats(row)[codec.mask].tolist() == [1, 0, 1]
    assert (row[codec.images[0].columns] == 7).all()


def test_choices_are_one_hot_whatever_their_dtype():
    space = spaces.MultiDiscrete([2, 3], np.uint64, start=[5, 1])
    row = encoded(ObservationCodec(space, ACTIONS), np.array([6, 1], np.uint64))
    assert row.tolist() == [0, 1, 1, 0, 0]


def test_only_the_chosen_keys_are_seen():
    space = spaces.Dict({key: spaces.Box(0, 9, ()) for key in "abc"})
    codec = ObservationCodec(space, ACTIONS, keys=["a", "c"])
    assert encoded(codec, {"a": 1, "b": 2, "c": 3}).tolist() == [1, 3]


@pytest.mark.parametrize(
    ("space", "keys", "words"),
    [
        (spaces.Box(0, 1), ["a"], "needs a Dict"),
        (spaces.Dict(a=spaces.Box(0, 1)), [], "has 0 values"),
        (spaces.Discrete(10**9), None, "has 1,000,000,000 values"),
    ],
)
def test_a_choice_of_nothing_or_of_too_much_is_refused(space, keys, words):
    with pytest.raises(InputError, match=words):
        ObservationCodec(space, ACTIONS, keys=keys)


@pytest.mark.parametrize(
    ("space", "value"),
    [
        (spaces.Discrete(3), 3),
        (spaces.Discrete(3), -1),
        (spaces.MultiDiscrete([2, 2]), [2, 0]),
        (spaces.MultiDiscrete([2, 2]), [1]),
        (spaces.Box(0, 1, (3,)), [0.5]),
        (spaces.Box(0, 1, (3,)), None),
        (picture(8, 8, 3), np.zeros((3, 8, 8), np.uint8)),
        (spaces.Tuple([spaces.Discrete(2)] * 2), (0,)),
    ],
)
def test_an_observation_outside_its_space_is_named(space, value):
    with pytest.raises(RunError, match=r"observation\['part'\].* does not fit"):
        encoded(ObservationCodec(spaces.Dict(part=space), ACTIONS), {"part": value})


def test_a_step_without_a_mask_allows_everything():
    codec = ObservationCodec(spaces.Discrete(2), ACTIONS, masked=True)
    assert encoded(codec, 0)[codec.mask].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("masked", "words"), [(True, "has 2 entries"), (False, "from reset too")])
def test_a_mask_that_cannot_be_heeded_stops_the_run(masked, words):
    codec = ObservationCodec(spaces.Discrete(2), ACTIONS, masked=masked)
    with pytest.raises(RunError, match=words):
        encoded(codec, 0, action_mask=[1, 0])
