"""The suites whose packages register ordinary Gymnasium environments when imported."""

import io
import warnings
from collections import ChainMap
from contextlib import redirect_stderr
from dataclasses import dataclass
from typing import Any

import mujoco
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.factory import EnvFactory, mujoco_version
from rlrun.envs.locate import find_spec
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError
from rlrun.extras import install_command, require

_BREAKS_FETCH = (3, 12)  # the first MuJoCo on which it crashes

# Importing dm_control looks for a display, which training does not need.
warnings.filterwarnings("ignore", ".*DISPLAY", module="glfw")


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
