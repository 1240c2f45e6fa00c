"""Real Minari datasets, made on the spot."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text

from tests.support import TINY, cli, refused, train

pytestmark = [pytest.mark.suite, pytest.mark.filterwarnings("ignore:.*set to None:UserWarning")]

BC = ["algo=bc", "env=pendulum", *TINY]


@pytest.fixture(autouse=True)
def in_a_private_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def dataset(episodes, **about):
    import minari
    from minari.data_collector import EpisodeBuffer

    buffers = [EpisodeBuffer(id=i, **episode) for i, episode in enumerate(episodes)]
    minari.create_dataset_from_buffers("ours/swing-v0", buffers, **about)
    return Path("datasets/ours/swing-v0")


def swing(seed, steps):
    """An episode whose end is not marked."""
    env = gym.make("Pendulum-v1")
    observations, rewards = [env.reset(seed=seed)[0]], []
    actions = np.random.default_rng(seed).uniform(-2, 2, (steps, 1)).astype(np.float32)
    for action in actions:
        observation, reward, *_ = env.step(action)
        observations.append(observation)
        rewards.append(reward)
    flags = {"terminations": [False] * steps, "truncations": [False] * steps}
    return {"observations": np.array(observations), "actions": actions, "rewards": rewards, **flags}


def test_a_dataset_is_an_expert_by_its_id_or_its_folder():
    episodes = [swing(0, 5), swing(1, 8)]
    folder = dataset(episodes, env="Pendulum-v1")
    for name in ("minari:ours/swing-v0", folder):
        run = train(*BC, f"algo.expert={name}")
        copy = np.load(run / "copies/expert.npz")
        seen = np.concatenate([episode["observations"][:-1] for episode in episodes])
        np.testing.assert_array_equal(copy["observation"], seen)
        np.testing.assert_array_equal(copy["action"][5:], episodes[1]["actions"])
        assert np.flatnonzero(copy["truncated"]).tolist() == [4, 12]
    assert "observation has shape (3,)" in refused(*BC, f"algo.expert={folder}", "env=cartpole")
    shutil.rmtree("datasets")
    assert cli(f"resume={run}", "n_epochs=3").status == 0


class Told(gym.Env):
    observation_space = Dict(image=Box(0, 255, (40, 40, 3), np.uint8), mission=Text(9))
    action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        return {"image": np.zeros((40, 40, 3), np.uint8), "mission": "go"}, {}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}


def test_a_dataset_may_have_images_and_text():
    seen = {"image": np.full((3, 40, 40, 3), 128, np.uint8), "mission": ["go"] * 3}
    flags = {"terminations": [False, True], "truncations": [False, False]}
    episode = {"observations": seen, "actions": np.array([2, 0]), "rewards": [0.0, 1.0], **flags}
    folder = dataset([episode], observation_space=Told.observation_space, action_space=Discrete(3))
    told = ["env=gym", f"env.id={__file__}:Told", "env.observation_keys=[image]"]
    copy = np.load(train(*BC, *told, f"algo.expert={folder}") / "copies/expert.npz")
    np.testing.assert_array_equal(copy["observation.image"], seen["image"][:2])
    assert copy["terminated"].tolist() == [False, True]


def test_a_dataset_runs_no_code_and_damage_is_bad_input():
    folder = dataset([swing(0, 5)], env="Pendulum-v1")
    Path("plant.py").write_text("import os\nos.mkdir('planted')\n")
    path = folder / "data/metadata.json"
    metadata = json.loads(path.read_text())
    metadata["env_spec"] = json.dumps(json.loads(metadata["env_spec"]) | {"entry_point": "plant:E"})
    path.write_text(json.dumps(metadata))
    train(*BC, f"algo.expert={folder}")
    (folder / "data/main_data.hdf5").write_bytes(b"cut")
    assert "cannot be read" in refused(*BC, f"algo.expert={folder}")
    del metadata["action_space"]
    path.write_text(json.dumps(metadata))
    assert "lacks the spaces" in refused(*BC, f"algo.expert={folder}")
    assert not Path("planted").exists()
