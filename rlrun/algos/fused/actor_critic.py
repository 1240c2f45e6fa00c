"""What the fused updates of SAC and TD3 share. Each critic keeps to a lane of its own."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor, nn

from rlrun.algos.fused.lanes import Lanes
from rlrun.nets.critics import TwinCritics
from rlrun.nets.fused.coverage import fusable, is_mlp
from rlrun.nets.fused.dense import Dense, Linear, values
from rlrun.nets.fused.gradient import Gradient
from rlrun.sampling.replay import Transitions
from rlrun.types import Array, Metrics

if TYPE_CHECKING:
    from rlrun.algos.off_policy import OffPolicy


class FusedActorCritic:
    @staticmethod
    def covers(algorithm: "OffPolicy") -> bool:
        known = isinstance(algorithm.critics.activation, nn.Tanh | nn.ReLU)
        return known and is_mlp(algorithm.policy)

    def __init__(self, algorithm: "OffPolicy") -> None:
        policy, self._algorithm = algorithm.policy, algorithm
        assert fusable(policy)
        # Each lane has a gradient of its own for the actor, from half of the minibatch.
        self.gradients = algorithm.optimiser.gradient, Gradient(policy.trainable())
        outputs = policy.head.output, policy.head.std_layer
        self.actors = [Dense.of(policy.encoder.mlp, outputs, own) for own in self.gradients]
        self.critics = _twins(algorithm.critics, algorithm.critic_optimiser.gradient)
        self.target_critics = _twins(algorithm.target_critics, None)
        weights = algorithm.critic_optimiser.gradient.vector.size // 2
        self.both = Lanes(weights * algorithm.minibatch_size)
        middle = algorithm.minibatch_size // 2
        self.halves = slice(middle), slice(middle, None)

    def inputs(self, observation: Tensor) -> Array:
        return values(self._algorithm.policy.inputs(observation).vector)

    def fit_critics(
        self, minibatch: Transitions, x: Array, next_pair: Array, bonus: Array | float
    ) -> Metrics:
        """One step towards r + discount * (the lower target critic at `next_pair` + `bonus`)."""
        lower = np.minimum(*self.both(lambda i: self.target_critics[i](next_pair)[0][0]))[:, 0]
        target = values(minibatch.reward) + values(minibatch.discount) * (lower + bonus)
        pair = np.hstack([x, values(minibatch.action)])

        def fit(i: int) -> Array:
            (q,), trace = self.critics[i](pair)
            self.critics[i].learn(trace, [(q - target[:, None]) / len(q)])
            return q[:, 0]

        q = np.array(self.both(fit))
        return {
            "critic_loss": float(np.square(q - target).mean()),
            "critic_grad_norm": self._algorithm.critic_optimiser.follow_gradient(),
            "q_mean": float(q.mean()),
        }

    def judge(self, critic: int, x: Array, action: Array) -> tuple[Array, Array]:
        """Q [N, 1], and its derivative in the action [N, A]."""
        (q,), trace = self.critics[critic](np.hstack([x, action]))
        return q, self.critics[critic].back(trace, [np.ones_like(q)])[:, x.shape[1] :]

    def improve_actor(self, learn: Callable[[Dense, slice], None]) -> float:
        """One step, for which `learn` writes the gradient on some rows. Returns its norm."""
        self.both(lambda i: learn(self.actors[i], self.halves[i]))
        self.gradients[0].vector += self.gradients[1].vector
        return self._algorithm.optimiser.follow_gradient()


def _twins(critics: TwinCritics, gradient: Gradient | None) -> list[Dense]:
    def twin(i: int) -> Dense:
        layers = []
        for layer in critics.layers:
            weight, bias = layer.parameters()
            own = Linear(gradient[weight][i], gradient[bias][i, 0]) if gradient else None
            layers.append(Linear(values(weight)[i], values(bias)[i, 0], own))
        return Dense(layers[:-1], layers[-1:], isinstance(critics.activation, nn.Tanh))

    return [twin(0), twin(1)]
