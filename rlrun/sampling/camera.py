"""Playing episodes in an environment that draws itself."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from ctypes.util import find_library
from dataclasses import replace
from typing import Any, Protocol

import gymnasium as gym
import mujoco
import numpy as np

from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.serial import SerialEnvs
from rlrun.envs.spaces import Spaces
from rlrun.envs.suites.extras import install_command
from rlrun.errors import InputError
from rlrun.maths.seeds import Stream, derive_seed
from rlrun.nets.policy import Policy
from rlrun.sampling.collector import Collector
from rlrun.sampling.episodes import Episode, ended_episodes, summarise
from rlrun.sampling.evaluation import Evaluator
from rlrun.types import Actor, Array, BatchSize, Metrics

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
        self._env = replace(env, kwargs=env.kwargs | {"render_mode": "rgb_array"})
        self._spaces = spaces
        self._rate = (metadata.get("render_fps") or _USUAL_RATE) / env.frame_skip
        with closing(self._make()) as drawn:
            self._try(drawn)

    def _make(self) -> gym.Env[Any, Any]:
        env = self._env.make()
        if renderer := getattr(env.unwrapped, "mujoco_renderer", None):
            # Without a GPU, these take most of a frame's time. The physics never reads them.
            renderer.model.light_castshadow[:] = 0
            renderer.model.mat_reflectance[:] = 0
        return env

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
                f"The render() of {self._env.id} must return a uint8 array of shape "
                f"(height, width, 3), not {frame.dtype} of shape {frame.shape}."
            )

    def evaluate(self, policy: Policy, evaluator: Evaluator, screens: Sequence[Screen]) -> Metrics:
        """Show the episodes that `evaluator` would play, and return its figures."""
        seed, count = derive_seed(evaluator.seed, Stream.EVALUATION), evaluator.episodes
        quota = BatchSize(episodes=count).episodes_each(min(evaluator.n_envs, count))
        stochastic = evaluator.stochastic or not policy.has_likeliest_action
        with GlobalGenerators().borrowed(seed):
            episodes = list(
                self.play(policy.actor(), screens, seed=seed, quota=quota, stochastic=stochastic)
            )
        return summarise(episodes) | {"return_std": float(np.std([e.score for e in episodes]))}

    def play(
        self,
        actor: Actor,
        screens: Sequence[Screen],
        *,
        seed: int,
        quota: Sequence[int],
        stochastic: bool,
    ) -> Iterator[Episode]:
        """The `quota[i]` episodes that a collector's environment i would play, one at a time."""
        filmed = _Filmed(self._make(), screens, self._rate)
        with closing(SerialEnvs([filmed], self._spaces)) as envs:
            for first, count in enumerate(quota):
                collector = Collector(envs, seed=seed, first=first)
                for piece in collector.episodes(actor, [count], stochastic=stochastic):
                    yield from ended_episodes(piece)


class _Filmed(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], screens: Sequence[Screen], rate: float) -> None:
        super().__init__(env)
        self._screens, self._rate, self._count = screens, rate, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = super().reset(seed=seed, options=options)
        self._draw()
        return result

    def step(self, action: Any) -> Any:
        result = super().step(action)
        self._draw()
        return result

    def _draw(self) -> None:
        frame = None
        for screen in self._screens:
            stride = math.ceil(self._rate / screen.most_fps) if screen.most_fps else 0
            if stride and self._count % stride == 0:
                if frame is None:
                    _follow(self.env)
                    frame = np.ascontiguousarray(np.asarray(self.env.render())[..., :3])
                screen.show(frame, self._rate / stride)
        self._count += 1


def _follow(env: gym.Env[Any, Any]) -> None:
    """Keep a MuJoCo body that roams in view, where its model has no camera that does."""
    renderer = getattr(env.unwrapped, "mujoco_renderer", None)
    if renderer and renderer.viewer and renderer.camera_id == -1 and renderer.model.njnt:
        model = renderer.model
        if int(model.jnt_type[0]) in _TRAVELLING and not model.jnt_limited[0]:
            renderer.viewer.cam.lookat[:2] = renderer.data.subtree_com[model.jnt_bodyid[0], :2]
