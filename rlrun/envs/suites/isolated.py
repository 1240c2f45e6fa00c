"""An environment in a process of its own, for an emulator that allows only one in each."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from rlrun.envs.remote import Remote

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
