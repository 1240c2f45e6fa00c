"""A parallel game as one environment, whose observation and action have a part for each agent."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict

from rlrun.envs.checks import as_flag
from rlrun.envs.info import MASK_NAMES, OWN
from rlrun.envs.masks import mask_path
from rlrun.envs.spaces.nested import assemble, subspaces, value_at
from rlrun.envs.spaces.observations import with_keys
from rlrun.envs.wrappers import as_number
from rlrun.errors import InputError, RunError

# The keys of the observation that only critics see: each agent's `critic_keys`, and the state.
CRITIC, PRIVILEGED, STATE = f"{OWN}critic", "privileged", "state"
# In `info`, before an agent's name. An agent has a reward at just those steps at which it acted.
REWARD, ENDING, RETURN = (f"{OWN}agent_{name}/" for name in ("reward", "ending", "return"))
TERMINATED, TRUNCATED = 1, 2


class Game(gym.Env[Any, Any]):
    """Its reward is the mean over all the agents. One that is not playing observes zeros."""

    def __init__(
        self,
        game: Any,
        *,
        keys: Sequence[str] | None,
        critic_keys: Sequence[str] | None,
        global_state: bool,
        time_limit: int | None,
    ) -> None:
        self.game, self.agents, self._time_limit = game, list(game.possible_agents), time_limit
        self.metadata = dict(getattr(game, "metadata", {}))
        self.render_mode = getattr(game, "render_mode", None)
        whole = {agent: game.observation_space(agent) for agent in self.agents}
        self.action_space = _ordered({agent: game.action_space(agent) for agent in self.agents})
        self._own = {agent: with_keys(space, keys) for agent, space in whole.items()}
        self._mask_paths = {agent: mask_path(space) for agent, space in whole.items()}
        critic: dict[str, Any] = {}
        if critic_keys is not None:
            seen = {a: with_keys(x, critic_keys, "env.critic_keys") for a, x in whole.items()}
            critic[PRIVILEGED] = _ordered(seen)
        if global_state and (state := _state_space(game)) is not None:
            critic[STATE] = state
        self._critic = _ordered(critic)
        self.observation_space = _ordered(self._own | ({CRITIC: self._critic} if critic else {}))
        self._playing: list[Any] = []
        self._ended: list[Any] = []
        self._returns = dict.fromkeys(self.agents, 0.0)
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        observations, infos = _sized(self.game.reset(seed=seed), 2, "reset")
        self._playing, self._ended, self._steps = list(self.game.agents), [], 0
        self._returns = dict.fromkeys(self.agents, 0.0)
        if not self._playing:
            raise RunError("The game has no agents after reset. Set self.agents there.")
        self._require_from(self._playing, "observation", observations)
        return self._observe(observations, with_state=True), self.masks(observations, infos)

    def step(self, action: Any) -> Any:
        acted, self._steps = self._playing, self._steps + 1
        returned = self.game.step({agent: action[agent] for agent in acted})
        observations, rewards, terminations, truncations, infos = _sized(returned, 5, "step")
        endings = {agent: self._ending(agent, terminations, truncations) for agent in acted}
        # One that has ended plays again only if it first leaves the game's list.
        self._ended = [a for a in self.game.agents if endings.get(a) or a in self._ended]
        self._playing = [agent for agent in self.game.agents if agent not in self._ended]
        if strangers := [agent for agent in rewards if agent not in self._own]:
            raise RunError(f"The game rewards {strangers[0]!r}, which is not in possible_agents.")
        if self._steps == self._time_limit:
            self._playing = []
            endings = {agent: ending or TRUNCATED for agent, ending in endings.items()}
        bootstrapped = [agent for agent in acted if endings[agent] == TRUNCATED]
        self._require_from([*self._playing, *bootstrapped], "observation", observations)

        info = {str(agent): own for agent, own in (infos or {}).items()}
        info |= self.masks(observations, infos) | _success(infos or {})
        earned = {agent: as_number(rewards.get(agent, 0.0)) for agent in self.agents}
        for agent in self.agents:
            self._returns[agent] += earned[agent]
            info[f"{RETURN}{agent}"] = self._returns[agent]
        for agent in acted:
            info[f"{REWARD}{agent}"], info[f"{ENDING}{agent}"] = earned[agent], endings[agent]
        over, cut = not self._playing, bool(bootstrapped)
        observation = self._observe(observations, with_state=cut or not over)
        reward = sum(earned.values()) / len(self.agents)
        return observation, reward, over and not cut, over and cut, info

    def _ending(self, agent: Any, terminations: Any, truncations: Any) -> int:
        """One that is gone without a word has terminated."""
        if as_flag(terminations.get(agent), f"termination of {agent}"):
            return TERMINATED
        if as_flag(truncations.get(agent), f"truncation of {agent}"):
            return TRUNCATED
        return 0 if agent in self.game.agents else TERMINATED

    def _require_from(self, agents: Sequence[Any], what: str, given: Mapping[Any, Any]) -> None:
        for agent in agents:
            if agent not in self._own:
                raise RunError(f"The game has the agent {agent}, which is not in possible_agents.")
            if agent not in given:
                raise RunError(f"At step {self._steps} of an episode, {agent} has no {what}.")

    def _observe(self, observations: Mapping[Any, Any], *, with_state: bool) -> dict[Any, Any]:
        joint, critic = self.joint(observations), {}
        if PRIVILEGED in self._critic.spaces:
            spaces: Any = self._critic[PRIVILEGED]
            critic[PRIVILEGED] = _of_each(spaces.spaces, observations)
        if STATE in self._critic.spaces:  # which a game that is over may no longer have
            critic[STATE] = self.game.state() if with_state else _blank(self._critic[STATE])
        return joint | {CRITIC: critic} if critic else joint

    def joint(self, observations: Mapping[Any, Any]) -> dict[Any, Any]:
        """What the policies see, from the observations of the agents that have one."""
        return _of_each(self._own, observations)

    def masks(self, observations: Mapping[Any, Any], infos: Any) -> dict[str, Any]:
        """As an `info`. An agent's own mask is in its observation, or in its info."""
        masks = {}
        for agent, observation in observations.items():
            info, path = (infos or {}).get(agent) or {}, self._mask_paths.get(agent)
            if name := next((name for name in MASK_NAMES if name in info), None):
                masks[agent] = info[name]
            elif path:
                masks[agent] = value_at(observation, path)
        return {"action_mask": masks} if masks else {}

    def set_progress(self, fraction: float) -> None:
        layer = self.game
        while layer is not None:
            if hasattr(type(layer), "set_progress"):
                layer.set_progress(fraction)
            below = layer is not layer.unwrapped
            layer = vars(layer).get("env", vars(layer).get("aec_env")) if below else None

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()


class SavedGame(Game):
    """For a game with a `state_dict` of its own."""

    def state_dict(self) -> Any:
        return self.game.unwrapped.state_dict(), (
            self._playing,
            self._ended,
            self._returns,
            self._steps,
        )

    def load_state_dict(self, state: Any) -> None:
        own, (self._playing, self._ended, self._returns, self._steps) = state
        self.game.unwrapped.load_state_dict(own)


def _ordered(spaces: Mapping[Any, gym.Space[Any]]) -> Dict:
    """Given a dictionary, Gymnasium would sort it."""
    return Dict(list(spaces.items()))


def _of_each(spaces: Mapping[Any, Any], observations: Mapping[Any, Any]) -> dict[Any, Any]:
    return {a: observations[a] if a in observations else _blank(x) for a, x in spaces.items()}


def _blank(space: gym.Space[Any]) -> Any:
    leaves = (leaf for _, leaf in subspaces(space, "observation"))
    return assemble(
        space, (np.zeros(x.shape or (), x.dtype) + getattr(x, "start", 0) for x in leaves)
    )


def _success(infos: Mapping[Any, Any]) -> dict[str, Any]:
    """The share of the agents that report success."""
    found = {}
    for name in ("success", "is_success"):
        given = [
            info[name] for info in infos.values() if isinstance(info, Mapping) and name in info
        ]
        if given:
            found[name] = np.mean(given)
    return found


def _state_space(game: Any) -> gym.Space[Any] | None:
    """None if the game has no global state."""
    if game.unwrapped.state.__module__ == "pettingzoo.utils.env":  # which only raises an error
        return None
    try:
        game.reset(seed=0)
        state = game.state()
    except NotImplementedError:
        return None
    if isinstance(space := getattr(game, "state_space", None), gym.Space):
        return space
    if np.asarray(state).dtype.kind not in "biuf":
        raise InputError("The game's state() is no array of numbers, so it needs a state_space.")
    return gym.spaces.Box(-np.inf, np.inf, np.shape(state))


def _sized(returned: Any, count: int, method: str) -> Any:
    fits = isinstance(returned, tuple | list) and len(returned) == count
    if not (fits and all(isinstance(part, Mapping) for part in returned[:-1])):
        raise RunError(f"The game's {method} must return {count} dictionaries, by agent.")
    return returned
