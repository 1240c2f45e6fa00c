"""What the fused updates of SAC and TD3 share. Each critic keeps to a thread of its own."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.algos.actor_critic import ActorCritic
from rlrun.data.replay import ReplayBatch
from rlrun.nets.critics import TwinCritics
from rlrun.nets.fused.actor import standardise
from rlrun.nets.fused.coverage import fusable, fusable_mlp
from rlrun.nets.fused.dense import Dense, Linear, values
from rlrun.nets.fused.gradient import Gradient
from rlrun.nets.fused.threads import Item, Result, in_two_threads
from rlrun.types import Array, Metrics

WORTH_A_THREAD = 5e6  # multiplications in one critic's forward pass


class FusedActorCritic:
    @staticmethod
    def covers(agent: ActorCritic) -> bool:
        known = isinstance(agent.critics.activation, nn.Tanh | nn.ReLU)
        return known and fusable_mlp(agent.policy)

    def __init__(self, agent: ActorCritic, minibatch_size: int) -> None:
        policy, self._agent = agent.policy, agent
        assert fusable(policy)
        # Each thread has a gradient of its own for the actor, from half of the minibatch.
        self.gradients = agent.policy_optimizer.gradient, Gradient(policy.trainable())
        outputs = policy.head.output, policy.head.std_layer
        self.actors = [Dense.of(policy.encoder.mlp, outputs, own) for own in self.gradients]
        self.critics = _twins(agent.critics, agent.critic_optimizer.gradient)
        self.target_critics = _twins(agent.target_critics, None)
        pair = agent.target_critics, agent.critics
        self._target_pairs = [[_weights(critics, i) for critics in pair] for i in range(2)]
        weights = agent.critic_optimizer.gradient.vector.size // 2
        self._heavy = weights * minibatch_size >= WORTH_A_THREAD
        middle = minibatch_size // 2
        self.halves = slice(middle), slice(middle, None)

    def both(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return in_two_threads(work, items, heavy=self._heavy)

    def inputs(self, minibatch: ReplayBatch) -> list[Array]:
        """The observations and the next ones, as the networks see them."""
        inputs = self._agent.policy.inputs
        rows = [minibatch.observation.numpy(), minibatch.next_observation.numpy()]
        if not inputs.normalize:
            return rows
        standardiser = inputs.vector_moments.standardiser_arrays()
        return [standardise(x, *standardiser) for x in rows]

    def update_critics(
        self, minibatch: ReplayBatch, x: Array, next_x: Array, action: Array, bonus: Array | float
    ) -> Metrics:
        """One step towards r + discount * (the lower target critic for `action`, plus `bonus`)."""
        pair, next_pair = np.hstack([x, values(minibatch.action)]), np.hstack([next_x, action])
        later = self.both(lambda critic: critic(next_pair)[0][0][:, 0], self.target_critics)
        next_value = np.minimum(*later) + bonus
        target = values(minibatch.reward) + values(minibatch.discount) * next_value

        def fit(critic: Dense) -> Array:
            (q,), trace = critic(pair)
            critic.learn(trace, [(q - target[:, None]) / len(q)])
            return q[:, 0]

        q = np.array(self.both(fit, self.critics))
        return {
            "critic_loss": float(np.square(q - target).mean()),
            "critic_grad_norm": self._agent.critic_optimizer.apply_flat_gradient(),
            "q_mean": float(q.mean()),
        }

    def improve_actor(self, learn: Callable[[Dense, slice], None]) -> float:
        """One step, for which `learn` writes the gradient on some rows. Returns its norm.

        The target critics move too, since that can also be shared between the threads.
        """

        def half(i: int) -> None:
            learn(self.actors[i], self.halves[i])
            target, online = self._target_pairs[i]
            torch._foreach_lerp_(target, online, 1 - self._agent.polyak)

        self.both(half, range(2))
        self.gradients[0].vector += self.gradients[1].vector
        return self._agent.policy_optimizer.apply_flat_gradient()


def q_and_grad(critic: Dense, pair: Array) -> tuple[Array, Array]:
    """Q [N, 1] for observations and actions side by side, and its derivative in those."""
    (q,), trace = critic(pair)
    return q, critic.back(trace, [np.ones_like(q)])


def _weights(critics: TwinCritics, twin: int) -> list[Tensor]:
    return [parameter.detach()[twin] for parameter in critics.parameters()]


def _twins(critics: TwinCritics, gradient: Gradient | None) -> list[Dense]:
    def twin(i: int) -> Dense:
        layers = []
        for layer in critics.layers:
            weight, bias = layer.parameters()
            own = Linear(gradient[weight][i], gradient[bias][i, 0]) if gradient else None
            layers.append(Linear(values(weight)[i], values(bias)[i, 0], own))
        return Dense(layers[:-1], layers[-1:], isinstance(critics.activation, nn.Tanh))

    return [twin(0), twin(1)]
