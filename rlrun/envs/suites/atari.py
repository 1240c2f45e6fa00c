"""Atari 2600 games, played as Machado et al. (2018) advise: whole games, with sticky actions."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from pydantic import Field

from rlrun.envs.factory import EnvFactory
from rlrun.envs.locate import OLD_ATARI, atari_command, find_spec
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError
from rlrun.extras import require

ScreenSize = Annotated[int, Field(ge=5, le=1024)]
# The emulator's arguments, and the keys that set them.
_SET_BY = {
    "frameskip": "frame_skip",
    "obs_type": "observe",
    "repeat_action_probability": "frame_stickiness",
}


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
