"""Policies in a state that shows their faults."""

import torch

from rlrun.types import BatchSize


@torch.no_grad()
def unsettle(policy):
    """A new policy acts alike everywhere, whatever it sees and remembers."""
    for parameter in policy.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    return policy


def collect(policy, sampler, steps=96):
    return sampler.collect(policy.actor(), BatchSize(steps=steps))


def distribution(policy, batch):
    """At every step [T, B]."""
    arrays = batch.observation, batch.state[0], batch.step == 0
    return policy(*map(torch.from_numpy, arrays))[0]
