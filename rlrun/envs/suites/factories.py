"""The `EnvFactory` of each suite but Meta-World. None imports its package until it is used."""

import functools
import io
import re
import warnings
from collections import ChainMap
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.registration import EnvSpec
from pydantic import Field

from rlrun.envs.factory import EnvFactory
from rlrun.envs.locate import OLD_ATARI, atari_command, find_spec
from rlrun.envs.mujoco.task import mujoco_version
from rlrun.envs.remote import Remote
from rlrun.envs.suites.console import console
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError, suggest
from rlrun.extras import install_command, require
from rlrun.types import Array

_BREAKS_FETCH = (3, 12)  # the first MuJoCo on which it crashes

# Importing dm_control looks for a display, which training does not need.
warnings.filterwarnings("ignore", ".*DISPLAY", module="glfw")

ScreenSize = Annotated[int, Field(ge=5, le=1024)]
# The emulator's arguments, and the keys that set them.
_SET_BY = {
    "frameskip": "frame_skip",
    "obs_type": "observe",
    "repeat_action_probability": "frame_stickiness",
}

_RETRO_ARGUMENTS = ("state", "scenario", "info", "players", "use_restricted_actions", "render_mode")


@dataclass(kw_only=True)
class DmControl(EnvFactory):
    def find(self) -> EnvSpec:
        require("dm_control.suite", "dm-control")
        require("shimmy", "dm-control")
        return find_spec(self.id, namespace="dm_control")

    def create(self, spec: EnvSpec, arguments: dict[str, Any]) -> Env:
        """Shimmy's `render_fps` holds a step's milliseconds, in a dict that all its tasks share."""
        env = super().create(spec, arguments)
        task: Any = env.unwrapped
        task.metadata = ChainMap({"render_fps": 1 / task.dt}, task.metadata)
        return env


@dataclass(kw_only=True)
class MiniGrid(EnvFactory):
    def find(self) -> EnvSpec:
        require("minigrid", "minigrid")
        return find_spec(self.id)


@dataclass(kw_only=True)
class Fetch(EnvFactory):
    def find(self) -> EnvSpec:
        if mujoco_version() >= _BREAKS_FETCH:
            raise InputError(
                f"Fetch needs gymnasium-robotics and a MuJoCo before 3.12, not "
                f"{mujoco.__version__}. The other MuJoCo tasks are slower on that, so consider a "
                f"separate virtual environment. To install both:\n  {install_command('fetch')}"
            )
        with redirect_stderr(io.StringIO()):  # a notice about the package's other robots
            require("gymnasium_robotics", "fetch")
        return find_spec(self.id)


def find_game(name: str) -> EnvSpec:
    ale = require("ale_py", "atari")
    require("cv2", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or it prints a banner
    spec = find_spec(name, namespace="ALE")
    if spec.entry_point != "ale_py.env:AtariEnv":
        return spec
    return replace(spec, entry_point="rlrun.envs.suites.emulator:Emulator")


@dataclass(kw_only=True)
class Atari(EnvFactory):
    """Played as Machado et al. (2018) advise: whole games, with sticky actions."""

    observe: Literal["pixels", "ram"]
    screen_size: ScreenSize
    noop_max: Annotated[int, Field(ge=0, le=1000)]

    def __post_init__(self) -> None:
        if re.search(f"{OLD_ATARI}|-v[04]$", self.id):
            raise InputError(f"For {self.id}, use {atari_command(self.id)}")
        for argument in sorted(_SET_BY.keys() & self.kwargs.keys()):
            raise InputError(f"In place of env.kwargs.{argument}, use env.{_SET_BY[argument]}.")

    def find(self) -> EnvSpec:
        return find_game(self.id)

    def make_base(self) -> Env:
        emulator = {
            "frameskip": 1,
            "obs_type": "ram",  # the cheapest, since the preprocessing reads the screen itself
            "repeat_action_probability": self.frame_stickiness,
        }
        env = self.create(self.find(), self.kwargs | emulator)
        ale = env.get_wrapper_attr("ale")
        env.observation_space = gym.spaces.Box(0, 255, ale.getScreenDims(), np.uint8)
        # Backgammon and VideoCheckers have no idle action, and wait for the player anyway.
        can_idle = env.get_wrapper_attr("get_action_meanings")()[0] == "NOOP"
        env = gym.wrappers.AtariPreprocessing(
            env,
            noop_max=self.noop_max if can_idle else 0,
            frame_skip=self.frame_skip,
            screen_size=self.screen_size,
        )
        if self.observe == "pixels":
            return env
        space = gym.spaces.Box(0, 1, (ale.getRAMSize(),), np.float32)
        return gym.wrappers.TransformObservation(
            env, lambda _: ale.getRAM() / np.float32(255), space
        )


@dataclass(kw_only=True)
class Bsuite(EnvFactory):
    """DeepMind's behaviour suite, which has no Gymnasium interface of its own."""

    def find(self) -> EnvSpec:
        settings = require("bsuite.sweep", "bsuite").SETTINGS
        loaders = require("bsuite.bsuite", "bsuite").EXPERIMENT_NAME_TO_ENVIRONMENT
        name, _, number = self.id.partition("/")
        if name not in loaders:
            raise InputError(f"env.id: bsuite has no experiment {name}. {suggest(name, loaders)}")
        if (chosen := f"{name}/{number or 0}") not in settings:
            last = sum(known.startswith(f"{name}/") for known in settings) - 1
            raise InputError(f"env.id: bsuite has {name}/0 to {name}/{last}, and no {chosen}.")

        @functools.wraps(loaders[name], updated=())
        def create(**arguments: Any) -> Experiment:
            return Experiment(loaders[name](**arguments))

        return EnvSpec(name, create, kwargs=dict(settings[chosen]))


class Experiment(gym.Env[Array, Any]):
    """One of bsuite's `dm_env` environments."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        shape = inner.observation_spec().shape
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.action_space = gym.spaces.Discrete(inner.action_spec().num_values)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        # bsuite takes a seed only when it is built, and some of its loaders not even then.
        layer = self._inner
        while layer is not None:
            if generator := vars(layer).get("_rng"):
                generator.seed(self.np_random.integers(2**32))
            layer = vars(layer).get("_env")
        return np.array(self._inner.reset().observation, np.float32), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        step = self._inner.step(action)
        terminated = bool(step.last() and step.discount == 0)
        observation = np.array(step.observation, np.float32)
        return observation, float(step.reward), terminated, step.last() and not terminated, {}


@dataclass(kw_only=True)
class Retro(EnvFactory):
    """Console games through stable-retro."""

    screen_size: ScreenSize

    batchable = False

    def is_stock(self) -> bool:
        return not self.wrappers

    def make_base(self) -> Env:
        require("cv2", "retro")
        require("stable_retro", "retro")
        for key in sorted(self.kwargs.keys() - _RETRO_ARGUMENTS):
            hint = suggest(key, _RETRO_ARGUMENTS, "env.kwargs.")
            raise InputError(f"{self.id} takes no env.kwargs.{key}. {hint}")
        return Isolated(
            functools.partial(
                console,
                self.id,
                self.kwargs,
                skip=self.frame_skip,
                stickiness=self.frame_stickiness,
                screen_size=self.screen_size,
            )
        )


_SHARED = ("observation_space", "action_space", "metadata", "render_mode")


class Isolated(gym.Env[Any, Any]):
    """Stands for `create()`, which is called in the other process and so must be picklable."""

    def __init__(self, create: Callable[[], gym.Env[Any, Any]]) -> None:
        self.remote = Remote(create)
        try:
            self.remote.answer()
            for name in _SHARED:
                setattr(self, name, self.remote.call("get_wrapper_attr", name))
        except BaseException:
            self.close()
            raise

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.remote.call("reset", seed=seed, options=options)

    def step(self, action: Any) -> Any:
        return self.remote.call("step", action)

    def render(self) -> Any:
        return self.remote.call("render")

    def close(self) -> None:
        self.remote.close()
