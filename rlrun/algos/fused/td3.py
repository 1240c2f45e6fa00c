"""One update of TD3."""

from typing import TYPE_CHECKING

import numpy as np

from rlrun.algos.fused.actor_critic import FusedActorCritic, q_and_grad
from rlrun.data.replay import ReplayBatch
from rlrun.nets.fused.coverage import fusable
from rlrun.nets.fused.dense import Dense
from rlrun.types import Metrics

if TYPE_CHECKING:
    from rlrun.algos.td3 import TD3


class FusedTD3:
    @staticmethod
    def covers(td3: "TD3", original: type) -> bool:
        """Never a subclass of the `original`, whose overrides it would ignore."""
        fixed_std = fusable(td3.policy) and not td3.policy.head.std_config.learn_std
        return type(td3) is original and fixed_std and FusedActorCritic.covers(td3.agent)

    def __init__(self, td3: "TD3") -> None:
        target = td3.target_policy
        assert fusable(target)
        self._td3, self._nets = td3, FusedActorCritic(td3.agent, td3.minibatch_size)
        self._target_actor = Dense.of(target.encoder.mlp, [target.head.output])

    def __call__(self, minibatch: ReplayBatch) -> Metrics:
        td3, nets, limit = self._td3, self._nets, self._td3.target_noise_clip
        x, next_x = nets.inputs(minibatch)
        noise = (td3.target_noise * td3.agent.noise(minibatch.action).numpy()).clip(-limit, limit)
        means = nets.both(lambda rows: self._target_actor(next_x[rows])[0][0], nets.halves)
        action = (np.tanh(np.concatenate(means)) + noise).clip(-1, 1)
        metrics = nets.update_critics(minibatch, x, next_x, action, 0.0)
        if td3.updates % td3.policy_delay:
            return metrics

        q = np.empty((len(x), 1), np.float32)

        def learn(actor: Dense, rows: slice) -> None:
            (mean,), trace = actor(x[rows])
            action = np.tanh(mean)
            q[rows], grad = q_and_grad(nets.critics[0], np.hstack([x[rows], action]))
            actor.learn(trace, [grad[:, x.shape[1] :] * (action**2 - 1) / len(x)])

        norm = nets.improve_actor(learn)
        td3.agent.soft_update(td3.target_policy, td3.policy)
        return metrics | {"policy_loss": -float(q.mean()), "grad_norm": norm}
