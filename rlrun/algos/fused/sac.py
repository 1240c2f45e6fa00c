"""One update of SAC."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rlrun.algos.fused.actor_critic import FusedActorCritic
from rlrun.nets.fused.coverage import fusable
from rlrun.nets.fused.dense import Dense, Trace
from rlrun.nets.fused.spread import log_std_of
from rlrun.sampling.replay import Transitions
from rlrun.types import Array, Metrics

if TYPE_CHECKING:
    from rlrun.algos.sac import SAC

_CONSTANT = math.log(2 * math.pi) / 2 + 2 * math.log(2)  # in each value's -log pi


class Draw(NamedTuple):
    action: Array  # [N, A]
    log_prob: Array  # [N]
    offset: Array  # [N, A] from the mean, before tanh
    by_raw: Array | float  # the derivative of log std in the network's output
    trace: Trace


class FusedSAC:
    @staticmethod
    def covers(sac: "SAC") -> bool:
        shared_spread = fusable(sac.policy) and sac.policy.head.std_layer is not None
        return shared_spread and FusedActorCritic.covers(sac)

    def __init__(self, sac: "SAC") -> None:
        assert fusable(sac.policy)
        self._sac, self._spread, self._nets = sac, sac.policy.head.spread, FusedActorCritic(sac)

    def __call__(self, minibatch: Transitions) -> Metrics:
        sac, nets, alpha = self._sac, self._nets, self._sac.alpha
        next_x, x = inputs = (
            nets.inputs(minibatch.next_observation),
            nets.inputs(minibatch.observation),
        )
        noise = [sac.noise(minibatch.action).numpy() for _ in inputs]
        after, now = nets.both(lambda i: self._draw(inputs[i], noise[i]))
        next_pair = np.hstack([next_x, after.action])
        metrics = nets.fit_critics(minibatch, x, next_pair, -alpha * after.log_prob)

        (q0, slope0), (q1, slope1) = nets.both(lambda i: nets.judge(i, x, now.action))
        in_action = -np.where(q0 <= q1, slope0, slope1)
        in_mean = (in_action * (1 - now.action**2) + 2 * alpha * now.action) / len(x)
        in_raw = (in_mean * now.offset - alpha / len(x)) * now.by_raw

        def learn(actor: Dense, rows: slice) -> None:
            actor.learn([layer[rows] for layer in now.trace], [in_mean[rows], in_raw[rows]])

        entropy = -float(now.log_prob.mean())
        metrics["policy_loss"] = -alpha * entropy - float(np.minimum(q0, q1).mean())
        metrics["grad_norm"] = nets.improve_actor(learn)
        if sac.learn_temperature:
            sac.temperature_optimiser.gradient.vector[0] = entropy - sac.wanted_entropy
            sac.temperature_optimiser.follow_gradient()
        sac.trail(sac.target_critics, sac.critics)
        return metrics | {"entropy": entropy, "temperature": alpha}

    def _draw(self, x: Array, noise: Array) -> Draw:
        (mean, raw), trace = self._nets.actors[0](x)
        log_std, by_raw = log_std_of(self._spread, raw)
        offset = np.exp(log_std) * noise
        size = np.abs(drawn := mean + offset)
        # The log of tanh's derivative is 2 (log 2 - |u| - log(1 + exp(-2 |u|))).
        terms = 2 * (size + np.log1p(np.exp(-2 * size))) - noise**2 / 2 - log_std - _CONSTANT
        return Draw(np.tanh(drawn), terms.sum(1), offset, by_raw, trace)
