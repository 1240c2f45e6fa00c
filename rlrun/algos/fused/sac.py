"""One update of SAC."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from rlrun.algos.fused.actor_critic import FusedActorCritic, q_and_grad
from rlrun.data.replay import ReplayBatch
from rlrun.nets.fused.coverage import fusable
from rlrun.nets.fused.dense import Dense
from rlrun.nets.fused.std import log_std_of
from rlrun.types import Array, Metrics

if TYPE_CHECKING:
    from rlrun.algos.sac import SAC

_CONSTANT = math.log(2 * math.pi) / 2 + 2 * math.log(2)  # in each value's -log pi


class Draw(NamedTuple):
    action: Array  # [N, A]
    log_prob: Array  # [N]
    offset: Array  # [N, A] from the mean, before tanh
    by_raw: Array  # the derivative of log std in the network's output


class FusedSAC:
    @staticmethod
    def covers(sac: "SAC", original: type) -> bool:
        """Never a subclass of the `original`, whose overrides it would ignore."""
        shared_std = fusable(sac.policy) and sac.policy.head.std_layer is not None
        return type(sac) is original and shared_std and FusedActorCritic.covers(sac.agent)

    def __init__(self, sac: "SAC") -> None:
        assert fusable(sac.policy)
        self._sac, self._std_config = sac, sac.policy.head.std_config
        self._nets = FusedActorCritic(sac.agent, sac.minibatch_size)

    def __call__(self, minibatch: ReplayBatch) -> Metrics:
        sac, nets, alpha = self._sac, self._nets, self._sac.alpha
        x, next_x = nets.inputs(minibatch)
        (later, _), (outputs, trace) = nets.both(nets.actors[0].__call__, [next_x, x])
        after, now = self._draw(*np.stack([later, outputs], 1))
        metrics = nets.update_critics(minibatch, x, next_x, after.action, -alpha * after.log_prob)

        pair = np.hstack([x, now.action])
        (q0, grad0), (q1, grad1) = nets.both(lambda critic: q_and_grad(critic, pair), nets.critics)
        by_action = np.where(q0 <= q1, grad0, grad1)[:, x.shape[1] :]
        in_mean = (2 * alpha * now.action - by_action * (1 - now.action**2)) / len(x)
        in_raw = (in_mean * now.offset - alpha / len(x)) * now.by_raw

        def learn(actor: Dense, rows: slice) -> None:
            actor.learn([layer[rows] for layer in trace], [in_mean[rows], in_raw[rows]])

        entropy = -float(now.log_prob.mean())
        metrics["policy_loss"] = -alpha * entropy - float(np.minimum(q0, q1).mean())
        metrics["grad_norm"] = nets.improve_actor(learn)
        if sac.learn_temperature:
            sac.alpha_optimizer.gradient.vector[0] = entropy - sac.entropy_target
            sac.alpha_optimizer.apply_flat_gradient()
        return metrics | {"entropy": entropy, "temperature": alpha}

    def _draw(self, mean: Array, raw: Array) -> Iterator[Draw]:
        """From outputs [2, N, A]. In threads, so many small steps would fight for the GIL."""
        noise = self._sac.agent.noise(torch.from_numpy(mean)).numpy()
        log_std, by_raw = log_std_of(self._std_config, raw)
        offset = np.exp(log_std) * noise
        size = np.abs(drawn := mean + offset)
        # The log of tanh's derivative is 2 (log 2 - |u| - log(1 + exp(-2 |u|))).
        terms = 2 * (size + np.log1p(np.exp(-2 * size))) - noise**2 / 2 - log_std - _CONSTANT
        return map(Draw, np.tanh(drawn), terms.sum(-1), offset, np.asarray(by_raw))
