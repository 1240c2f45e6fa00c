"""`env=embedded`: actions are the latent input of a frozen policy, as in Hausman et al. (2018)."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, SupportsFloat

import gymnasium as gym
import numpy as np
from pydantic import PositiveFloat

from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.types import Actor, Array


@dataclass(frozen=True)
class FrozenPolicy:
    actor: Actor
    spaces: Spaces  # it observes (the environment's observation, the latent)

    @property
    def latent_size(self) -> int:
        *_, columns = self.spaces.observation.vectors[-1]
        return columns.stop - columns.start


@dataclass(kw_only=True)
class Embedded(EnvFactory):
    """The keys of every `env` describe the environment in which the frozen policy acts."""

    policy: Annotated[str | None, Key.PATH]  # where `frozen` came from
    latent_bound: PositiveFloat
    frozen: FrozenPolicy | None  # `cli/` adds it. Until then, this makes that environment alone

    batchable = False

    def __post_init__(self) -> None:
        if self.frame_stack > 1:
            raise InputError("env=embedded needs env.frame_stack=1. For memory, use policy=gru.")

    def make_wrapped(self) -> Env:
        env = super().make_wrapped()
        return Latent(env, self.frozen, self.latent_bound) if self.frozen else env

    def frozen_spaces(self, inputs: int, scale: float | None, *, previous_action: bool) -> Spaces:
        """Of a policy whose vector has `inputs` values. Those beyond the observation are latent."""
        plain = replace(self, trial_episodes=None).probe(previous_action=previous_action)
        own = plain.observation
        if (size := inputs - own.vector_size) < 1:
            raise InputError(
                f"env.policy={self.policy} has {inputs} inputs, and {self.id} fills "
                f"{own.vector_size}, which leaves none for a latent. Name a policy that sees more, "
                "such as one trained on env=multi with its one-hot, or give another env.id."
            )
        action = ActionCodec(plain.action.space, scale)
        space = gym.spaces.Tuple([own.chosen, gym.spaces.Box(-np.inf, np.inf, (size,))])
        codec = ObservationCodec(space, action, masked=own.masked, previous_action=previous_action)
        return Spaces(codec, action)


class Latent(gym.Wrapper[Any, Array, Any, Any]):
    """A step takes the frozen policy's deterministic action for the observation and a latent."""

    def __init__(self, env: Env, frozen: FrozenPolicy, bound: float) -> None:
        super().__init__(env)
        self.action_space = gym.spaces.Box(-bound, bound, (frozen.latent_size,))
        self._frozen = frozen

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._state = np.zeros((1, self._frozen.actor.state_size), np.float32)
        self._row = self._frozen.spaces.observation.empty(1)
        self._observation, self._info = self.env.reset(seed=seed, options=options)
        return self._observation, self._info

    def step(self, action: Array) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        actor, spaces = self._frozen.actor, self._frozen.spaces
        spaces.observation.encode((self._observation, action), self._info, self._row[0])
        drawn, self._state = actor.act(self._row, self._state, None)
        spaces.observation.remember(drawn, self._row)
        outcome = self.env.step(spaces.action.decode(drawn)[0])
        self._observation, *_, self._info = outcome
        return outcome
