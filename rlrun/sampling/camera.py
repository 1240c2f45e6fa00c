"""Playing episodes in an environment that draws itself."""

import itertools
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from ctypes.util import find_library
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import gymnasium as gym
import mujoco
import numpy as np

from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.extras import install_command
from rlrun.sampling.collector import Collector
from rlrun.sampling.evaluation import EpisodePlan, Evaluator
from rlrun.types import Array, Batch

_USUAL_RATE = 30  # steps a second, for an environment that does not say
_TRAVELLING = (int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_SLIDE))


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def prepare_drawing() -> None:
    """Call this before making any environment: some suites choose how to draw as they load."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    if not has_display():
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or it complains as it looks for one
    if sys.platform == "linux" and find_library("EGL"):
        os.environ.setdefault("MUJOCO_GL", "egl")  # the default needs a display


class Screen(Protocol):
    """Where frames go."""

    @property
    def most_fps(self) -> float:
        """Frames beyond this rate are not drawn. Zero once it wants no more."""

    def show(self, frame: Array, fps: float) -> None:
        """`frame` is [height, width, 3], in bytes."""


class Camera:
    """Making one draws a frame, so that what cannot be drawn is refused before any work."""

    def __init__(self, env: EnvFactory, spaces: Spaces) -> None:
        with closing(env.make()) as plain:
            metadata = plain.metadata
        if "rgb_array" not in metadata.get("render_modes", ()):
            raise InputError(
                f"{env.id} cannot be shown. It needs rgb_array in metadata['render_modes'], a "
                "render_mode argument, and a render() that returns an image."
            )
        self._id, self._spaces = env.id, spaces
        self._rate = (metadata.get("render_fps") or _USUAL_RATE) / env.frame_skip
        with closing(_drawn(env)) as drawn:
            self._try(drawn)

    def _try(self, env: gym.Env[Any, Any]) -> None:
        try:
            env.reset(seed=0)
            frame = np.asarray(env.render())
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"{error}\nTo install it:\n  {install_command('video')}") from None
        except Exception as error:
            if not hasattr(env.unwrapped, "mujoco_renderer"):
                raise
            raise InputError(
                f"MuJoCo cannot draw, with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')}: {error!r}\n"
                "On Debian or Ubuntu: apt-get install libegl1 libgl1 libgl1-mesa-dri"
            ) from None
        if frame.ndim != 3 or frame.shape[2] not in (3, 4) or frame.dtype != np.uint8:
            raise InputError(
                f"The render() of {self._id} must return a uint8 array of shape "
                f"(height, width, 3), not {frame.dtype} of shape {frame.shape}."
            )

    def filming(self, evaluator: Evaluator, screens: Sequence[Screen]) -> Evaluator:
        """An evaluator that shows the episodes that it measures."""
        return replace(evaluator, runner=partial(self.play, screens=screens))

    def play(self, plan: EpisodePlan, screens: Sequence[Screen]) -> Iterator[tuple[int, Batch]]:
        """What a collector's environments would play side by side, one environment at a time."""
        env, actor, seed, quota, stochastic, tasks = plan
        frames = itertools.count()
        for i, count in enumerate(quota):
            filmed = _Filmed(_drawn(env, i), screens, self._rate, frames)
            with closing(env.in_trials(env.vector_for_eval([filmed], self._spaces))) as envs:
                collector = Collector(envs, seed=seed, first=i, n_envs=len(quota))
                task = tasks and tasks[i : i + 1]
                for piece in collector.episodes(actor, [count], stochastic=stochastic, tasks=task):
                    yield i, piece


def _drawn(factory: EnvFactory, index: int = 0) -> gym.Env[Any, Any]:
    kwargs = factory.kwargs | {"render_mode": "rgb_array"}
    env = replace(factory, kwargs=kwargs).make_for_eval(index)
    if renderer := getattr(env.unwrapped, "mujoco_renderer", None):
        # Without a GPU, these take most of a frame's time. The physics never reads them.
        renderer.model.light_castshadow[:] = 0
        renderer.model.mat_reflectance[:] = 0
    return env


class _Filmed(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(
        self, env: gym.Env[Any, Any], screens: Sequence[Screen], rate: float, frames: Iterator[int]
    ) -> None:
        super().__init__(env)
        self._screens, self._rate, self._frames = screens, rate, frames

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = super().reset(seed=seed, options=options)
        self._draw()
        return result

    def step(self, action: Any) -> Any:
        result = super().step(action)
        self._draw()
        return result

    def _draw(self) -> None:
        number, frame = next(self._frames), None
        for screen in self._screens:
            stride = math.ceil(self._rate / screen.most_fps) if screen.most_fps else 0
            if stride and number % stride == 0:
                if frame is None:
                    _follow(self.env)
                    frame = np.ascontiguousarray(np.asarray(self.env.render())[..., :3])
                screen.show(frame, self._rate / stride)


def _follow(env: gym.Env[Any, Any]) -> None:
    """Keep a MuJoCo body that roams in view, where its model has no camera that does."""
    renderer = getattr(env.unwrapped, "mujoco_renderer", None)
    if renderer and renderer.viewer and renderer.camera_id == -1 and renderer.model.njnt:
        model = renderer.model
        if int(model.jnt_type[0]) in _TRAVELLING and not model.jnt_limited[0]:
            renderer.viewer.cam.lookat[:2] = renderer.data.subtree_com[model.jnt_bodyid[0], :2]
