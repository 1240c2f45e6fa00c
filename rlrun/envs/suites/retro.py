"""Console games through stable-retro."""

import functools
from dataclasses import dataclass

from rlrun.envs.factory import EnvFactory
from rlrun.envs.suites.atari import ScreenSize
from rlrun.envs.suites.console import console
from rlrun.envs.suites.extras import require
from rlrun.envs.suites.isolated import Isolated
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError, suggest

_ARGUMENTS = ("state", "scenario", "info", "players", "use_restricted_actions", "render_mode")


@dataclass(kw_only=True)
class Retro(EnvFactory):
    screen_size: ScreenSize

    def is_stock(self) -> bool:
        return not self.wrappers

    def _may_batch(self) -> bool:
        return False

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
