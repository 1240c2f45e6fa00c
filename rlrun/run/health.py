"""Stopping a run that has diverged, before that reaches a checkpoint."""

import math

from rlrun.algos.algorithm import Algorithm
from rlrun.errors import RunError
from rlrun.types import Metrics

# A saturated network can stay finite with weights like these, but it will never learn again.
LARGEST_WEIGHT = 1e5


def check_health(algorithm: Algorithm, metrics: Metrics, epoch: int, steps: int) -> None:
    faults = []
    for name, network in algorithm.networks().items():
        if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
            faults.append(f"the {name} network holds NaN or infinity")
    if any(weights.abs().max() > LARGEST_WEIGHT for weights in algorithm.policy.trainable()):
        faults.append(f"the policy's weights have passed {LARGEST_WEIGHT:,.0f}")
    faults += [f"{name} is {value}" for name, value in metrics.items() if not math.isfinite(value)]
    if faults:
        raise RunError(
            f"The update diverged in epoch {epoch}, at step {steps:,}: {faults[0]}. "
            "Try a smaller learning rate or step, or normalise observations and rewards."
        )
