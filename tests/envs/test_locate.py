import sys
from pathlib import Path

import gymnasium as gym
import pytest

from rlrun.envs.locate import find_spec
from rlrun.errors import InputError
from tests.envs.support import factory
from tests.support import TINY, evaluate, refused, train

SOURCE = """
from tests.toys.habits import Tidy

class Reach(Tidy):
    pass

def make_reach():
    return Reach()
"""


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    """Gymnasium's own ids, whatever other tests have imported."""
    own = {
        key: spec for key, spec in gym.registry.items() if "gymnasium." in repr(spec.entry_point)
    }
    monkeypatch.setattr(gym, "registry", own)
    monkeypatch.setattr(gym.envs.registration, "registry", own)


def write(name, text=SOURCE):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def class_name(env_id):
    return type(factory(env_id).make().unwrapped).__name__


@pytest.mark.parametrize("name", ["Reach", "make_reach"])
@pytest.mark.parametrize("path", ["my_env.py", "é, a:b/my-env.py"])
def test_a_class_or_function_in_a_file(path, name):
    write(path)
    assert class_name(f"{path}:{name}") == "Reach"


def test_a_file_imports_its_neighbours():
    write("lab/neighbour_of_env.py")
    write("lab/env.py", "from neighbour_of_env import Reach")
    assert class_name("lab/env.py:Reach") == "Reach"


def test_two_files_of_one_name_stay_apart():
    write("a/env.py")
    write("b/env.py", SOURCE.replace("return Reach()", "return Tidy()"))
    assert [class_name(f"{folder}/env.py:make_reach") for folder in "ab"] == ["Reach", "Tidy"]


def test_a_module_that_registers_an_id():
    registration = (
        "import gymnasium; gymnasium.register('lab/Reach-v2', Reach, max_episode_steps=3)"
    )
    write("registers_reach.py", SOURCE + registration)
    sys.path.append(str(Path.cwd()))
    assert find_spec("registers_reach:lab/Reach-v2").max_episode_steps == 3


def test_an_id_with_no_version_is_the_newest():
    assert find_spec("CartPole").id == "CartPole-v1"


def test_a_file_trains_and_evaluates():
    write("my_env.py")
    run = train("env=gym", "env.id=my_env.py:Reach", "algo=trpo", *TINY)
    assert evaluate(run)["length_mean"] == 7


@pytest.mark.parametrize(
    ("env_id", "advice"),
    [
        ("Swimmer-v2", "Use env=gym env.id=Swimmer-v5"),
        ("Pendulum-v0", "Use env=gym env.id=Pendulum-v1"),
        ("Pendulum-v9", "Use env=gym env.id=Pendulum-v1"),
        ("Cartpole-v1", "Did you mean env.id=CartPole-v1?"),
        ("Alien-ram-v4", "use env=atari env.id=ALE/Alien-v5 env.observe=ram policy=mlp"),
        ("PongNoFrameskip-v4", "use env=atari env.id=ALE/Pong-v5 env.frame_stickiness=0"),
        ("ALE/Pong-v5", "use env=atari env.id=ALE/Pong-v5"),
        ("MiniGrid-DoorKey-5x5-v0", "use env=minigrid env.id=MiniGrid-DoorKey-5x5-v0"),
        ("dm_control/walker-walk-v0", "use env=dm_control env.id=dm_control/walker-walk-v0"),
        ("FetchPush-v4", "use env=fetch env.id=FetchPush-v4"),
        ("catch/0", "use env=bsuite env.id=catch/0"),
        ("Airstriker-Genesis-v0", "use env=retro env.id=Airstriker-Genesis-v0"),
        ("Zzyzx-v0", "If a package registers it, use module:Id"),
        ("two words", "is not a registered id, module:Id or file.py:Class"),
        ("my_env.py", "needs the class too"),
        ("my_env.py:Raech", "Did you mean Reach?"),
        ("my_env.py:", "The choices are: Reach"),
        ("mine.py:Reach", "there is no file mine.py"),
        ("no_such_package:Reach-v0", "No module named 'no_such_package'. Install it"),
        ("./my_env:Reach", "name a file as in env.id=my_env.py:MyEnv"),
        ("old.py:Reach", "imports the old `gym` package. rlrun needs the Gymnasium API"),
    ],
)
def test_a_wrong_id_gets_the_one_that_works(env_id, advice):
    write("my_env.py")
    write("old.py", "import gym")
    with pytest.raises(InputError) as caught:
        find_spec(env_id)
    assert advice in str(caught.value)


def test_a_retired_id_is_bad_input():
    assert "env.id=Swimmer-v5" in refused("env=gym", "env.id=Swimmer-v2")


def test_a_file_that_failed_is_read_again_once_mended():
    write("my_env.py", "1 / 0")
    with pytest.raises(ZeroDivisionError):
        find_spec("my_env.py:Reach")
    write("my_env.py")
    assert class_name("my_env.py:Reach") == "Reach"
