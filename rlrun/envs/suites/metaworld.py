"""Meta-World: Yu et al. (2019), a benchmark of fifty things for one robot arm to do.

The package's own benchmark objects build every simulator and reset it at every goal before the
first step. Here a simulator is built, and a goal drawn, when an episode first needs it.
"""

import pickle
import sys
from dataclasses import dataclass
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from pydantic import NonNegativeInt

from rlrun.envs.factory import EnvFactory
from rlrun.envs.tasks.multi import OneHot
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError, suggest
from rlrun.extras import require
from rlrun.types import Array

GOALS, HORIZON = 50, 500  # of each task, as the benchmark has them
_VERSION = "-v3"

# Shared by all the environments of a process, so that none keeps a simulator for every task.
# The package fails if a simulator's goal is hidden and shown in turn with no step between.
_idle: dict[tuple[str, str, bool], Any] = {}  # by task, arguments and whether the goal is hidden
_placements: dict[tuple[str, int, int], Array] = {}  # by task, seed and goal


@dataclass(kw_only=True)
class MetaWorld(EnvFactory):
    id: Literal["MT1", "MT10", "MT50", "ML1", "ML10", "ML45"]
    task: str | None
    goal_seed: NonNegativeInt
    one_hot: bool

    def task_names(self) -> tuple[list[str], list[str]]:
        """The names of the training tasks, and of the test tasks."""
        tables = require("metaworld.env_dict", "metaworld")
        if self.id in ("MT1", "ML1"):
            name = (self.task or "reach").removesuffix(_VERSION)
            if name not in (known := _names(tables.ALL_V3_ENVIRONMENTS)):
                raise InputError(f"env.task: Meta-World has no {name}. {suggest(name, known)}")
            return [name], [name]
        if self.task:
            raise InputError(f"env.task is for env.id=MT1 or ML1; {self.id} has its own tasks.")
        table = getattr(tables, f"{self.id}_V3")
        if self.id.startswith("MT"):
            return _names(table), _names(table)
        return _names(table["train"]), _names(table["test"])

    def find(self) -> EnvSpec:
        self.task_names()  # to refuse a wrong env.task
        return EnvSpec(self.id, lambda **kwargs: Benchmark(self, kwargs), max_episode_steps=HORIZON)

    def simulator(self, name: str, arguments: dict[str, Any]) -> Any:
        kind = require("metaworld.env_dict", "metaworld").ALL_V3_ENVIRONMENTS[name + _VERSION]
        with self.explaining(kind):
            simulator = kind(**arguments)
        simulator.max_path_length = sys.maxsize  # the time limit is a wrapper's business
        return simulator

    def make_wrapped(self) -> Env:
        env = super().make_wrapped()
        several = self.id in ("MT10", "MT50")
        return OneHot(env, len(self.task_names()[0])) if self.one_hot and several else env


def _names(table: dict[str, Any]) -> list[str]:
    return [name.removesuffix(_VERSION) for name in table]


class Benchmark(gym.Env[Array, Array]):
    """A family whose task is the name of one of Meta-World's, and the number of a goal.

    For meta-learning, the goal is hidden, and test tasks have goals of their own.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 80}  # noqa: RUF012

    def __init__(self, suite: MetaWorld, arguments: dict[str, Any]) -> None:
        self._train, self._test = suite.task_names()
        self._meta, self._seed = suite.id.startswith("ML"), suite.goal_seed
        self._build, self._arguments = suite.simulator, arguments
        self.render_mode = arguments.get("render_mode")
        # The package declares bounds, but its observations leave them.
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (39,), np.float64)
        self.action_space = gym.spaces.Box(-1, 1, (4,), np.float32)
        self._name, self._goal = self._train[0], 0
        self._simulator: Any = None

    def draw_task(self, rng: np.random.Generator, test: bool) -> tuple[str, int]:
        return self.task_in_turn(int(rng.integers(2**31)), rng, test)

    def task_in_turn(self, turn: int, rng: np.random.Generator, test: bool) -> tuple[str, int]:
        names = self._test if test else self._train
        return names[turn % len(names)], int(rng.integers(GOALS)) + GOALS * (test and self._meta)

    def set_task(self, task: tuple[str, int]) -> None:
        if task[0] != self._name:
            self.close()
        self._name, self._goal = task

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if self._simulator is None:
            idle = _idle.pop((self._name, repr(self._arguments), self._meta), None)
            self._simulator = idle or self._build(self._name, self._arguments)
        data = {
            "env_cls": type(self._simulator),
            "rand_vec": self._placement().copy(),
            "partially_observable": self._meta,
        }
        task = require("metaworld.types", "metaworld").Task(self._name, pickle.dumps(data))
        self._simulator.set_task(task)
        return self._simulator.reset()[0], self._labels()

    def _placement(self) -> Array:
        """Where the goal and the objects lie. Each simulator has its own rules for drawing that."""
        if (key := (self._name, self._seed, self._goal)) not in _placements:
            simulator = self._simulator
            simulator._freeze_rand_vec, simulator.seeded_rand_vec = False, True
            simulator.np_random = np.random.default_rng([*key[1:], *self._name.encode()])
            simulator.reset_model()
            _placements[key] = simulator._last_rand_vec
        return _placements[key]

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observation, reward, _, _, info = self._simulator.step(action)
        return observation, float(reward), False, False, info | self._labels()

    def _labels(self) -> dict[str, Any]:
        return {"task": (self._train + self._test).index(self._name), f"task/{self._name}": True}

    def render(self) -> Any:
        return self._simulator.render()

    def close(self) -> None:
        if self._simulator is not None and self.render_mode:
            self._simulator.close()
        elif self._simulator is not None:
            _idle[self._name, repr(self._arguments), self._meta] = self._simulator
        self._simulator = None
