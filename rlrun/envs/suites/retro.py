"""Console games through stable-retro."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from rlrun.envs.factory import EnvFactory
from rlrun.envs.remote import Remote
from rlrun.envs.suites.atari import ScreenSize
from rlrun.envs.suites.console import console
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError, suggest
from rlrun.extras import require

_ARGUMENTS = ("state", "scenario", "info", "players", "use_restricted_actions", "render_mode")


@dataclass(kw_only=True)
class Retro(EnvFactory):
    screen_size: ScreenSize

    batchable = False

    def is_stock(self) -> bool:
        return not self.wrappers

    def make_base(self) -> Env:
        require("cv2", "retro")
        require("stable_retro", "retro")
        for key in sorted(self.kwargs.keys() - _ARGUMENTS):
            hint = suggest(key, _ARGUMENTS, "env.kwargs.")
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
        self._remote = Remote(create)
        try:
            self._remote.answer()
            for name in _SHARED:
                setattr(self, name, self._remote.call("get_wrapper_attr", name))
        except BaseException:
            self.close()
            raise

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self._remote.call("reset", seed=seed, options=options)

    def step(self, action: Any) -> Any:
        return self._remote.call("step", action)

    def render(self) -> Any:
        return self._remote.call("render")

    def close(self) -> None:
        self._remote.close()
