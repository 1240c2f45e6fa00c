"""One minibatch of PPO."""

import numpy as np
from torch import Tensor

from rlrun.algos.ascent import Ascent
from rlrun.algos.fused.heads import CategoricalHead, GaussianHead
from rlrun.algos.samples import Samples
from rlrun.nets.fused.coverage import fusable, is_plain_mlp
from rlrun.nets.fused.dense import Dense, values
from rlrun.nets.fused.value import squared_error
from rlrun.nets.shared_baseline import SharedBaseline
from rlrun.types import Metrics


class FusedPPO:
    @staticmethod
    def covers(ascent: Ascent) -> bool:
        return is_plain_mlp(ascent.policy) and not ascent.entropy.entropy_softplus

    def __init__(self, ascent: Ascent, samples: Samples, epsilon: float, progress: float) -> None:
        policy, self._descent, self._epsilon = ascent.policy, ascent.descent, epsilon
        assert fusable(policy)
        self._shared = ascent.baseline if isinstance(ascent.baseline, SharedBaseline) else None
        outputs = [policy.head.output, self._shared.head if self._shared else None]
        self._network = Dense.of(policy.encoder.mlp, outputs, self._descent.gradient)
        kind = CategoricalHead if policy.head.actions.categories else GaussianHead
        self._head = kind(policy.head, samples, self._descent.gradient)
        self._entropy_coeff = ascent.entropy.coeff("regularized", progress)
        self._inputs = values(policy.inputs(samples.observation[0]).vector)
        rows = (
            samples.weight,
            samples.old_log_prob,
            samples.advantage,
            samples.target,
            samples.value,
        )
        self._table = np.concatenate([*map(values, rows)])

    def __call__(self, minibatch: Tensor, kl_limit: float | None) -> Metrics | None:
        index, head, epsilon = minibatch.numpy(), self._head, self._epsilon
        weight, old_log_prob, advantage, target, old_value = self._table.take(index, 1)
        share = weight / weight.sum()
        (output, *value), trace = self._network(self._inputs.take(index, 0))
        ratio = np.exp(head.log_prob(output, index) - old_log_prob)
        if kl_limit and share.dot(head.kl(output, index)) > kl_limit:
            return None
        clipped = np.minimum(np.maximum(ratio, 1 - epsilon), 1 + epsilon)
        unclipped_gain = ratio * advantage  # which is also its own derivative in log pi
        gain = np.minimum(unclipped_gain, clipped * advantage)
        slopes = [head.back(-share * gain * (gain == unclipped_gain), share, self._entropy_coeff)]
        metrics = {
            "clip_fraction": float(share.dot(ratio != clipped)),
            "clip_range": epsilon,
            "policy_loss": -float(share.dot(gain)),
        }
        if self._shared:
            loss, slope = squared_error(value[0][:, 0], target, old_value, self._shared.clip_range)
            slopes.append((self._shared.value_coeff * share * slope)[:, None])
            metrics["value_loss"] = float(share.dot(loss))
        self._network.learn(trace, slopes)
        return metrics | {"grad_norm": self._descent.follow_gradient()}
