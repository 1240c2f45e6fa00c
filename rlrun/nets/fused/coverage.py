"""Which policies a fused update can train. Every other keeps to autograd."""

from typing import TypeGuard

from rlrun.nets.fused.actor import NumpyActor
from rlrun.nets.network_policy import NetworkPolicy
from rlrun.nets.policy import Policy


def fusable(policy: Policy) -> TypeGuard[NetworkPolicy]:
    return type(policy) is NetworkPolicy and policy.fused and policy.inputs.device.type == "cpu"


def is_mlp(policy: Policy) -> TypeGuard[NetworkPolicy]:
    """Without memory, and with a head that `NumpyActor` and `log_std_of` cover."""
    return (
        fusable(policy)
        and not policy.memory
        and policy.head.spread.std_parameterization == "exp"
        and NumpyActor.covers(policy.inputs, policy.encoder, None, policy.head)
    )


def is_plain_mlp(policy: Policy) -> TypeGuard[NetworkPolicy]:
    """And for one choice, or else a Gaussian with the same spread in every state."""
    return is_mlp(policy) and not (policy.head.std_layer or policy.head.spread.squash)


def is_cnn(policy: Policy) -> bool:
    """Whether its passes are heavy enough for two lanes, and safe to run in them."""
    return fusable(policy) and policy.has_cnn
