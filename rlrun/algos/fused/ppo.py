"""One minibatch of PPO."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from torch import Tensor

from rlrun.algos.fused.heads import CategoricalHead, GaussianHead
from rlrun.algos.on_policy import Samples
from rlrun.algos.updater import PolicyUpdater, Step
from rlrun.nets.fused.coverage import fusable_simple_mlp
from rlrun.nets.fused.packed import columns, packed
from rlrun.nets.fused.value import errors
from rlrun.types import Metrics


def covers(updater: PolicyUpdater) -> bool:
    plain_entropy = not updater.entropy.entropy_softplus
    return fusable_simple_mlp(updater.policy) and updater.optimizer.is_adam and plain_entropy


@contextmanager
def steps(
    updater: PolicyUpdater, samples: Samples, epsilon: float, progress: float
) -> Iterator[Step]:
    policy, entropy_coeff = updater.policy, updater.entropy.coeff("regularized", progress)
    assert fusable_simple_mlp(policy)
    shared = updater.baseline.value_head
    kind = CategoricalHead if policy.head.actions.categories else GaussianHead
    scalars = samples.weight, samples.old_log_prob, samples.advantage, samples.target, samples.value
    inputs = policy.inputs(samples.observation[0]).vector
    # A column for each sample: its inputs, a one, its action, and last those five scalars.
    table = columns(inputs, kind.encode(samples), *(scalar[0] for scalar in scalars))
    n_inputs, n_outputs = inputs.shape[1] + 1, policy.head.actions.n_features
    low, high = np.array(1 - epsilon, np.float32), np.array(1 + epsilon, np.float32)

    def step(minibatch: Tensor, kl_limit: float | None) -> Metrics | None:
        rows = table.take(index := minibatch.numpy(), 1)
        weight, old_log_prob, advantage = rows[-5], rows[-4], rows[-3]
        share = weight / sum(weight.tolist())
        output = network(rows[:n_inputs])
        ratio = np.exp(head.log_prob(output[:n_outputs], rows[n_inputs:-5]) - old_log_prob)
        if kl_limit and share.dot(head.kl(output[:n_outputs], index)) > kl_limit:
            return None
        clipped = np.minimum(np.maximum(ratio, low), high)
        free_gain = ratio * advantage  # which is also its own derivative in log pi
        gain = np.minimum(free_gain, clipped * advantage)
        grad = head.back(-share * gain * (gain == free_gain), share, entropy_coeff)
        metrics = {
            "clip_fraction": float(share.dot(ratio != clipped)),
            "clip_range": epsilon,
            "policy_loss": -float(share.dot(gain)),
        }
        if shared:
            error, in_value = errors(output[-1], rows[-2], rows[-1], shared.clip_range)
            grad = np.vstack([grad, shared.value_coeff * share * in_value])
            metrics["value_loss"] = float(share.dot(error * error)) / 2
        network.learn(grad)
        metrics["grad_norm"] = updater.optimizer.apply_flat_gradient()
        return metrics

    outputs = [policy.head.output, *([shared.head] if shared else [])]
    loose = [policy.head.raw_std] if policy.head.raw_std.requires_grad else []
    with packed(updater.optimizer, policy.encoder.mlp, outputs, loose) as network:
        head = kind(policy.head, samples, network)
        yield step
