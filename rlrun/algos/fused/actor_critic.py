"""What the fused updates of SAC and TD3 share. Each critic keeps to a lane of its own."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.data.replay import ReplayBatch
from rlrun.nets.critics import TwinCritics
from rlrun.nets.fused.actor import standardise
from rlrun.nets.fused.coverage import fusable, fusable_mlp
from rlrun.nets.fused.dense import Dense, Linear, values
from rlrun.nets.fused.gradient import Gradient
from rlrun.nets.fused.threads import Item, Result, in_two_threads
from rlrun.types import Array, Metrics

if TYPE_CHECKING:
    from rlrun.algos.off_policy import OffPolicy

_WORTH_A_LANE = 5e6  # multiplications in one critic's forward pass


class FusedActorCritic:
    @staticmethod
    def covers(algorithm: "OffPolicy") -> bool:
        known = isinstance(algorithm.critics.activation, nn.Tanh | nn.ReLU)
        return known and fusable_mlp(algorithm.policy)

    def __init__(self, algorithm: "OffPolicy") -> None:
        policy, self._algorithm = algorithm.policy, algorithm
        assert fusable(policy)
        # Each lane has a gradient of its own for the actor, from half of the minibatch.
        self.gradients = algorithm.optimiser.gradient, Gradient(policy.trainable())
        outputs = policy.head.output, policy.head.std_layer
        self.actors = [Dense.of(policy.encoder.mlp, outputs, own) for own in self.gradients]
        self.critics = _twins(algorithm.critics, algorithm.critic_optimiser.gradient)
        self.target_critics = _twins(algorithm.target_critics, None)
        pair = algorithm.target_critics, algorithm.critics
        self._trailing = [[_weights(critics, i) for critics in pair] for i in range(2)]
        weights = algorithm.critic_optimiser.gradient.vector.size // 2
        self._heavy = weights * algorithm.minibatch_size >= _WORTH_A_LANE
        middle = algorithm.minibatch_size // 2
        self.halves = slice(middle), slice(middle, None)

    def both(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return in_two_threads(work, items, heavy=self._heavy)

    def inputs(self, minibatch: ReplayBatch) -> list[Array]:
        """The observations and the next ones, as the networks see them."""
        inputs = self._algorithm.policy.inputs
        rows = [minibatch.observation.numpy(), minibatch.next_observation.numpy()]
        if not inputs.normalize:
            return rows
        standardiser = inputs.vector_moments.standardiser_arrays()
        return [standardise(x, *standardiser) for x in rows]

    def fit_critics(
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
            "critic_grad_norm": self._algorithm.critic_optimiser.follow_gradient(),
            "q_mean": float(q.mean()),
        }

    def improve_actor(self, learn: Callable[[Dense, slice], None]) -> float:
        """One step, for which `learn` writes the gradient on some rows. Returns its norm.

        The target critics move too, since that can also be shared between the lanes.
        """

        def half(i: int) -> None:
            learn(self.actors[i], self.halves[i])
            target, online = self._trailing[i]
            torch._foreach_lerp_(target, online, 1 - self._algorithm.polyak)

        self.both(half, range(2))
        self.gradients[0].vector += self.gradients[1].vector
        return self._algorithm.optimiser.follow_gradient()


def judge(critic: Dense, pair: Array) -> tuple[Array, Array]:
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
