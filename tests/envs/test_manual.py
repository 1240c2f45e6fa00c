"""The examples and commands of docs/environments.md, cut short."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support import ROOT, column, evaluate, train

PAGE = (ROOT / "docs/environments.md").read_text()
SUITE = re.compile(r"env=(atari|retro|dm_control|minigrid|bsuite)")
OLD_GYM_CLIENT = """
import gymnasium

class connect:
    def __init__(self):
        self.env = gymnasium.make("CartPole-v1")
        self.observation_space = self.env.observation_space
        self.action_space, self.close = self.env.action_space, self.env.close

    def reset(self):
        return self.env.reset()[0]

    def step(self, action):
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return observation, reward, terminated or truncated, {"TimeLimit.truncated": truncated}
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def commands():
    for line in "".join(blocks("sh")).splitlines():
        yield pytest.param(line, marks=[pytest.mark.suite] * bool(SUITE.search(line)))


@pytest.fixture(autouse=True)
def saved_examples():
    names = ["my_env.py", "simulator.py", "conf/env/sign_pendulum.yaml", "my_simulator.py"]
    Path("conf/env").mkdir(parents=True)
    for name, text in zip(names, [*blocks("python"), *blocks("yaml"), OLD_GYM_CLIENT], strict=True):
        Path(name).write_text(text)


@pytest.mark.parametrize("command", list(commands()))
def test_command(command):
    run = train(*shlex.split(command)[1:], "total_steps=16", "batch_size=16", "sampler.n_envs=1")
    assert column(run, "steps") == [16]


@pytest.mark.slow
def test_the_first_example_learns_as_written():
    run = train(*shlex.split(blocks("sh")[0])[1:])
    assert evaluate(run, "--episodes=20")["success_rate"] == 1
