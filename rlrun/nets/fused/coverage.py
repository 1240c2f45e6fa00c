"""Which policies a fused update can train. Every other keeps to autograd."""

from typing import TypeGuard

from rlrun.nets.fused.actor import NumpyActor
from rlrun.nets.policy import NetworkPolicy, Policy


def fusable(policy: Policy) -> TypeGuard[NetworkPolicy]:
    """Only on the CPU, since NumPy trains the weights through views of them."""
    built_in = isinstance(policy, NetworkPolicy) and policy.may_fuse
    return built_in and policy.inputs.device.type == "cpu"


def fusable_mlp(policy: Policy) -> TypeGuard[NetworkPolicy]:
    """Feed-forward, and with a head that `NumpyActor` and `log_std_of` cover."""
    return (
        fusable(policy)
        and not policy.memory
        and policy.head.std_config.std_parameterization == "exp"
        and NumpyActor.covers(policy.inputs, policy.encoder, None, policy.head)
    )


def fusable_simple_mlp(policy: Policy) -> TypeGuard[NetworkPolicy]:
    """One that makes a single choice, or is an unsquashed Gaussian with one std everywhere."""
    return fusable_mlp(policy) and not (policy.head.std_layer or policy.head.std_config.squash)


def stackable(policy: Policy) -> TypeGuard[NetworkPolicy]:
    """Whether `StackedActor` covers it, on any device."""
    if not (isinstance(policy, NetworkPolicy) and policy.may_fuse):
        return False
    plain = not (policy.memory or policy.head.std_layer or policy.head.std_config.squash)
    return plain and NumpyActor.covers(policy.inputs, policy.encoder, None, policy.head)


def fusable_cnn(policy: Policy) -> bool:
    """Whether its passes are heavy enough for two threads, and safe to run in them."""
    return fusable(policy) and policy.has_cnn
