"""`env=pettingzoo`."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from rlrun.envs.arguments import with_dataclasses
from rlrun.envs.factory import EnvFactory
from rlrun.envs.games.game import CRITIC, Game, SavedGame
from rlrun.envs.games.roles import Role, roles_in
from rlrun.envs.locate import load_module
from rlrun.envs.spaces import Spaces
from rlrun.envs.wrappers import Env, wrapped
from rlrun.errors import InputError, nearest
from rlrun.extras import require
from rlrun.marks import Key


@dataclass(kw_only=True)
class PettingZoo(EnvFactory):
    """`observation_keys`, `critic_keys` and `wrappers` are those of the game and its agents."""

    share_policy: Annotated[bool, Key.ARCHITECTURE, Key.LEARNER_SIDE]
    agent_identity: Annotated[bool, Key.ARCHITECTURE, Key.LEARNER_SIDE]

    batchable = False
    has_agents = True

    def __post_init__(self) -> None:
        if self.frame_skip > 1 or self.frame_stickiness or self.frame_stack > 1:
            raise InputError(
                "env=pettingzoo takes no env.frame_skip, env.frame_stickiness or env.frame_stack. "
                "Use policy=gru, or give a wrapper of the game in env.wrappers."
            )

    def is_stock(self) -> bool:
        return False

    def roles(self, spaces: Spaces) -> list[Role]:
        shared, identity = self.share_policy, self.agent_identity
        return roles_in(spaces, shared=shared, identity=identity, global_state=self.global_state)

    def seen_keys(self, env: Env) -> tuple[list[Any] | None, list[Any] | None]:
        space: Any = env.observation_space
        return [key for key in space if key != CRITIC], [CRITIC] if CRITIC in space.spaces else None

    def make_wrapped(self) -> Env:
        pettingzoo, creator = require("pettingzoo", "pettingzoo"), self._creator()
        try:
            with self.explaining(creator):
                game = creator(**with_dataclasses(creator, self.kwargs, {}))
        except pettingzoo.env_registry.exceptions.FailedToImport as error:
            raise InputError(f"{self.id} needs a package that is missing: {error}") from None
        game = self._parallel(game)
        for index, wrapper in enumerate(self.wrappers):
            game = wrapped(game, wrapper, f"env.wrappers[{index}]", pettingzoo.ParallelEnv)
        if not getattr(game, "possible_agents", None):
            raise InputError(f"{self.id} must list every agent that may play in possible_agents.")
        self.profile.has_gaps = True
        kind = SavedGame if hasattr(game.unwrapped, "load_state_dict") else Game
        return kind(
            game,
            keys=self.observation_keys,
            critic_keys=self.critic_keys,
            global_state=self.global_state,
            time_limit=self.max_episode_length,
        )

    def _creator(self) -> Callable[..., Any]:
        pettingzoo = require("pettingzoo", "pettingzoo")
        source, _, name = self.id.rpartition(":")
        if source:
            module = load_module(self.id, "env.id", "my_game.py:MyGame")
            if callable(creator := getattr(module, name, None)):
                return creator
        if name.startswith("mpe/") or importlib.util.find_spec("mpe2"):
            require("mpe2", "pettingzoo")  # which registers its games
        parallel, turns = pettingzoo.parallel_registry, pettingzoo.aec_registry
        for registry, kind in ((parallel, "parallel"), (turns, "aec")):
            if any(name in (known, known.rpartition("-v")[0]) for known in registry):
                if kind == "aec":
                    raise self._turn_based()
                return lambda **arguments: pettingzoo.make("parallel", name, **arguments)
        close = nearest(name, parallel)
        hint = f"Did you mean env.id={close}?" if close else "For your own, use file.py:Class."
        raise InputError(f"PettingZoo has no parallel game {self.id}. {hint}")

    def _parallel(self, game: Any) -> Any:
        pettingzoo = require("pettingzoo", "pettingzoo")
        conversions = require("pettingzoo.utils.conversions", "pettingzoo")
        if isinstance(game, pettingzoo.AECEnv) and game.metadata.get("is_parallelizable"):
            return conversions.aec_to_parallel(game)
        if isinstance(game, pettingzoo.AECEnv | conversions.turn_based_aec_to_parallel_wrapper):
            raise self._turn_based()
        if not isinstance(game, pettingzoo.ParallelEnv):
            raise InputError(
                f"{self.id} gives a {type(game).__name__}, and no pettingzoo.ParallelEnv. For a "
                "Gymnasium environment, use env=gym."
            )
        return game

    def _turn_based(self) -> InputError:
        return InputError(
            f"{self.id} is a turn-based game, of PettingZoo's AEC API. rlrun trains only games "
            "whose agents act at once, through the parallel API."
        )
