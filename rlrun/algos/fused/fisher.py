"""TRPO's Fisher product, as J' M J v.

J is the derivative of the network's outputs in its weights, and M the Fisher matrix of the
distribution in those outputs. So it takes a pass each way, and no second derivatives.
"""

import numpy as np
import torch
from torch import Tensor

from rlrun.algos.fused.heads import old_log_probs
from rlrun.algos.on_policy import Samples
from rlrun.maths.optimization import Product
from rlrun.nets.fused.dense import Dense, values
from rlrun.nets.fused.gradient import Gradient
from rlrun.nets.fused.std import log_std_of
from rlrun.nets.policy import NetworkPolicy


def fused_fisher_product(policy: NetworkPolicy, samples: Samples) -> Product:
    """For a policy that has not moved since `samples` were laid out."""
    head, buffer = policy.head, Gradient(policy.trainable())  # it holds v, and then F v
    network = Dense.of(policy.encoder.mlp, [head.output], buffer)
    _, trace = network(values(policy.inputs(samples.observation[0]).vector))
    share = values(samples.weight[0] / samples.weight.sum())[:, None]
    log_std, by_raw = log_std_of(head.std_config, values(head.raw_std))
    probs = values(old_log_probs(samples).exp()) if head.actions.categories else None

    def product(v: Tensor) -> Tensor:
        buffer.vector[:] = values(v)
        (change,) = network.tangent(trace)
        if probs is None:
            grad = change * np.exp(-2 * log_std)
        else:
            grad = probs * (change - (probs * change).sum(1, keepdims=True))
        network.learn(trace, [share * grad])
        if head.raw_std.requires_grad:
            buffer[head.raw_std][:] *= 2 * by_raw**2
        return torch.from_numpy(buffer.vector).clone()

    return product
