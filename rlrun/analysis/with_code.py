"""A trained policy that carries its run's code into a program which may have other versions."""

from typing import Any

import gymnasium as gym

from rlrun.analysis.trained import TrainedPolicy
from rlrun.importer import UserCode
from rlrun.secrets import redacting_errors


class PolicyWithCode(TrainedPolicy):
    """The code is active during each call alone, so the program keeps its modules and directory."""

    def __init__(self, code: UserCode, *parts: Any) -> None:
        self._code = code
        super().__init__(*parts)
        self._acts_by_code = any(type(m).__module__ in code.used for m in self.network.modules())

    def make_env(self) -> gym.Env[Any, Any]:
        with redacting_errors(), self._code.active():
            return _WithCode(super().make_env(), self._code)

    def act(self, *args: Any, **kwargs: Any) -> Any:
        if not self._acts_by_code:
            return super().act(*args, **kwargs)
        with self._code.active():
            return super().act(*args, **kwargs)

    __call__ = act


class _WithCode(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], code: UserCode) -> None:
        super().__init__(env)
        self._code = code

    def __getattr__(self, name: str) -> Any:
        """Such as a family's `set_task`."""
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        with self._code.active():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self._code.active():
            return self.env.step(action)

    def render(self) -> Any:
        with self._code.active():
            return self.env.render()

    def close(self) -> None:
        with self._code.active():
            self.env.close()
