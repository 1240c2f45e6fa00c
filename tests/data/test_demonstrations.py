"""The demonstration file holds what the environment saw, and is refused where it does not fit."""

from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from rlrun.data.demonstrations import load_demonstrations, save_demonstrations
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.nested import subspaces, value_at
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.envs.vector import SerialEnvs
from rlrun.errors import InputError, RunError
from rlrun.nets.policy import RandomActor
from rlrun.sampling.collector import Collector

FILE = Path("shown.npz")
SEEN = Dict(
    camera=Box(0, 255, (2, 6, 7, 3), np.uint8),
    depth=Box(0, 1, (2, 5, 5)),
    rest=Tuple([Discrete(3, start=-1), MultiDiscrete([[2, 3]]), MultiBinary(2), Box(-1, 1, ())]),
)
DONE = Dict(gear=Discrete(3, start=5), push=Box(2, 6, (2, 1)), count=Box(0, 90, (1,), np.int64))
VECTOR, PUSH = Box(-1, 1, (2,)), Box(-2, 2, (1,))


class Recorder(gym.Env):
    """Episodes of three steps. It keeps all that it shows and is told."""

    def __init__(self, seen, done):
        self.observation_space, self.action_space, self.steps = seen, done, []

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self._last = self.observation_space.sample()
        return self._last, {"action_mask": {"gear": [1, 0, 1]}} if self.action_space is DONE else {}

    def step(self, action):
        before, self._last = self._last, self.observation_space.sample()
        self.steps.append({"observation": before, "action": action, "after": self._last})
        return self._last, float(len(self.steps)), len(self.steps) % 3 == 0, False, {}


def spaces_of(seen=VECTOR, done=PUSH, scale=1.0, **options):
    action = ActionCodec(done, scale)
    return Spaces(ObservationCodec(seen, action, masked=done is DONE, **options), action)


def record(spaces, n_envs=1, steps=6):
    envs = [Recorder(spaces.observation.space, spaces.action.space) for _ in range(n_envs)]
    batch = Collector(SerialEnvs(envs, spaces), seed=0).steps(RandomActor(spaces), steps)
    save_demonstrations(FILE, batch, spaces)
    return envs, batch


def rewritten(**changes):
    arrays = dict(np.load(FILE)) | changes
    np.savez(FILE, **{name: array for name, array in arrays.items() if array is not None})


def test_the_file_holds_the_environments_own_values():
    (env,), _ = record(spaces_of(SEEN, DONE, scale=3.0))
    file = np.load(FILE)
    for role, space in (("observation", SEEN), ("action", DONE)):
        for path, leaf in subspaces(space, role):
            array = file[".".join(map(str, [role, *path]))]
            np.testing.assert_array_equal(array, [value_at(step[role], path) for step in env.steps])
            assert array.dtype == leaf.dtype
    finals = [step["after"]["camera"] for step in env.steps[2::3]]
    np.testing.assert_array_equal(file["final_observation.camera"], finals)
    assert file["action_bounds.gear"].tolist() == [5, 7]
    assert file["action_mask"][:2].tolist() == [[True, False, True], [True, True, True]]


def test_reading_gives_back_the_rows():
    spaces = spaces_of(SEEN, Dict(gear=DONE["gear"], push=DONE["push"]), previous_action=True)
    _, batch = record(spaces)
    shown = load_demonstrations(FILE).as_rows(spaces)
    rows, floats = batch.observation[:, 0], spaces.observation.floats
    pixels = slice(spaces.observation.n_bytes)
    np.testing.assert_array_equal(shown.observation[:, pixels], rows[:, pixels])
    np.testing.assert_allclose(floats(shown.observation), floats(rows), atol=1e-6)
    np.testing.assert_allclose(shown.action, batch.action[:, 0], atol=1e-6)
    assert shown.step.tolist() == [0, 1, 2] * 2


@pytest.mark.parametrize("scale", [0.5, 10.0, None])
def test_actions_mean_the_same_at_any_scale(scale):
    (env,), _ = record(spaces_of(SEEN, DONE, scale=2.0))
    reader = spaces_of(SEEN, DONE, scale)
    shown = load_demonstrations(FILE).as_rows(reader)
    for action, step in zip(reader.action.decode(shown.action), env.steps, strict=True):
        for key, value in step["action"].items():
            np.testing.assert_allclose(action[key], value, rtol=1e-6)
    assert reader.observation.floats(shown.observation)[0, reader.observation.mask][1] == 0


def test_only_whole_episodes_are_saved_in_the_order_of_their_environments():
    _, batch = record(spaces := spaces_of(), n_envs=2, steps=11)
    batch = replace(batch, reward=batch.reward + np.array([0, 100])).map(lambda array: array[1:])
    save_demonstrations(FILE, batch, spaces, seeds=[7, 8, 9, 10])
    assert np.load(FILE)["reward"].tolist() == [*range(4, 10), *range(104, 110)]
    assert np.load(FILE)["seed"].tolist() == [7, 8, 9, 10]
    with pytest.raises(RunError, match="Cannot write"):
        save_demonstrations(FILE / "below.npz", batch, spaces)
    assert list(Path().iterdir()) == [FILE]


def test_a_users_own_file_needs_five_arrays():
    flags = {"terminated": [0, 1, 0], "truncated": [0, 0, 1]}
    np.savez(FILE, format_version=1, observation=np.eye(3, 2), action=[[1], [9], [-1]], **flags)
    demonstrations = load_demonstrations(FILE)
    assert str(demonstrations) == "2 episodes, 3 steps"
    assert demonstrations.as_rows(spaces_of()).action.ravel().tolist() == [0.5, 1, -0.5]


@pytest.mark.parametrize(
    ("made", "read", "message"),
    [
        ((VECTOR, PUSH), (PUSH, PUSH), r"observation has shape \(2,\), .* has \(1,\)"),
        ((VECTOR, PUSH), (Dict(a=VECTOR), PUSH), "has observation.a, and they have only obs"),
        ((VECTOR, PUSH), (VECTOR, Discrete(2)), r"action has shape \(1,\), .* has \(\)"),
        ((VECTOR, PUSH), (VECTOR, Box(-1, 1, (1,))), "action is from -2 to 2, .* from -1 to 1"),
        ((VECTOR, PUSH), (VECTOR, Box(-2, 2, (1,), int)), "action holds .* a whole number"),
        ((VECTOR, Discrete(2)), (VECTOR, Discrete(3)), "action is from 0 to 1, .* from 0 to 2"),
        ((Discrete(90), PUSH), (Discrete(2), PUSH), "observation does not fit"),
    ],
)
def test_a_misfit_is_refused_by_name(made, read, message):
    record(spaces_of(*made))
    with pytest.raises(InputError, match=f"shown.npz do not fit.*{message}"):
        load_demonstrations(FILE).as_rows(spaces_of(*read))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": None}, "no format_version"),
        ({"format_version": 2}, "Upgrade rlrun"),
        ({"action": None}, "no action array"),
        ({"truncated": None}, "no truncated array"),
        ({"action": np.zeros((5, 1))}, r"action has shape \(5, 1\), and there are 6 steps"),
        ({"observation": np.full((6, 2), np.nan)}, "observation holds something other"),
        ({"terminated": np.zeros(6)}, "last step ends no episode"),
        ({"action_bounds": np.zeros(3)}, "does not go with action"),
        ({"reward": np.array([print] * 6)}, "plain arrays"),
    ],
)
def test_a_malformed_file_is_refused(changes, message):
    record(spaces_of())
    rewritten(**changes)
    with pytest.raises(InputError, match=message):
        load_demonstrations(FILE).as_rows(spaces_of())


def test_damage_anywhere_is_refused_or_harmless():
    record(spaces := spaces_of())
    content, whole = FILE.read_bytes(), load_demonstrations(FILE).as_rows(spaces)
    for place in range(0, len(content), 7):
        FILE.write_bytes(content[:place])
        with pytest.raises(InputError, match="is damaged"):
            load_demonstrations(FILE)
        FILE.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        try:
            np.testing.assert_equal(load_demonstrations(FILE).as_rows(spaces), whole)
        except InputError as error:
            assert "shown.npz" in str(error)
