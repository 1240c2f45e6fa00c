"""Several agents: IPPO (de Witt et al., 2020) and MAPPO (Yu et al., 2022).

Each role has a policy gradient of its own, to which each of its agents in each game is one more
environment. Only what the baseline sees tells the two algorithms apart.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from rlrun.algos.algorithm import Algorithm, mean_metrics
from rlrun.algos.on_policy import PolicyGradient
from rlrun.envs.games.game import ENDING, REWARD, TERMINATED
from rlrun.nets.team import Member, TeamPolicy, of_each
from rlrun.types import Array, Batch, Metrics, Sampler, State


@dataclass(kw_only=True)
class Team(Algorithm):
    policy: TeamPolicy
    learners: list[PolicyGradient]  # one for each of the policy's members

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        games, by_role = sampler.collect(self.policy.actor(), self.batch_size), {}
        for member, learner in zip(self.policy.members, self.learners, strict=True):
            batch = self.batch_of(member, games)
            if batch.valid.any():
                with learner.normalising(batch, learner.discount):
                    by_role[member.role.name] = learner.learn(batch, progress)
        metrics = mean_metrics(by_role.values())
        for role, own in by_role.items() if len(self.learners) > 1 else ():
            metrics |= {f"role/{role}/{name}": value for name, value in own.items()}
        return metrics

    def batch_of(self, member: Member, games: Batch) -> Batch:
        """[T, B * agents], in which a step is valid if that agent acted."""
        agents, inputs = member.role.agents, self.policy.inputs

        def told(prefix: str) -> Array:
            absent = np.full(games.valid.shape, np.nan)
            each = [games.info.get(f"{prefix}{agent}", absent) for agent in agents]
            return np.stack(each, axis=-1).reshape(len(absent), -1)

        def rows(observation: Array) -> Array:
            joint = inputs.tensor(observation)
            return member.observations(joint, inputs.floats(joint)).numpy(force=True)

        def shared(values: Array) -> Array:
            return values.repeat(len(agents), axis=1)

        reward, ending = told(REWARD), told(ENDING)
        valid = shared(games.valid) & ~np.isnan(reward)
        terminated = valid & (ending == TERMINATED)
        return Batch(
            observation=rows(games.observation),
            action=of_each(torch.from_numpy(games.action), member.actions.cpu()).numpy(),
            reward=np.where(valid, reward, 0.0),
            next_observation=rows(games.next_observation),
            terminated=terminated,
            truncated=valid & ~terminated & ((ending > 0) | shared(games.done)),
            step=shared(games.step),  # so an agent's memory runs through the whole game
            valid=valid,
            state=member.states(torch.from_numpy(games.state)).numpy(),
            next_state=member.states(torch.from_numpy(games.next_state)).numpy(),
            score=shared(games.score),
            success=shared(games.success),
            info={},
        )

    @property
    def is_built_in(self) -> bool:
        return self.learners[0].is_built_in

    def planned_updates(self, epochs: float, size: int) -> float:
        pairs = zip(self.policy.members, self.learners, strict=True)
        return sum(x.planned_updates(epochs, size * len(member.role.agents)) for member, x in pairs)

    def networks(self) -> dict[str, nn.Module]:
        each = [learner.networks() for learner in self.learners]
        others = {name: nn.ModuleList(own[name] for own in each) for name in each[0]}
        return others | {"policy": self.policy}

    def state_dict(self) -> State:
        return {"learners": [learner.state_dict() for learner in self.learners]}

    def load_state_dict(self, state: State) -> None:
        for learner, own in zip(self.learners, state["learners"], strict=True):
            learner.load_state_dict(own)
