"""On one minibatch and the same weights, the losses must be those of Stable-Baselines3."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from benchmarks.measure import PEER_PYTHON, PEERS, Finding, execute
from torch import nn

from rlrun.config.compose import Loader
from rlrun.data.replay import ReplayBatch
from rlrun.run.build import assemble
from rlrun.run.job import Job

COMMON = "tuned=sac/plain env.normalize_obs=false policy.hidden_sizes=[32,32]"
COMMON += " algo.lr=1e-30 algo.n_step=1"
DISCRETE = "env=cartpole algo.double=false"
SOFT = "env=hopper algo.critic_hidden_sizes=[32,32] algo.learn_temperature=false "
SOFT += "algo.temperature=0.2 policy.max_std=7.389056"
WORDS = {
    "DQN": f"algo=dqn {DISCRETE}",
    "QRDQN": f"algo=qr_dqn {DISCRETE}",
    "TQC": f"algo=tqc {SOFT}",
    "CrossQ": f"algo=crossq {SOFT}",
}
THEIR_NAMES = {"loss": "loss", "critic_loss": "critic_loss", "policy_loss": "actor_loss"}


def run(repeats: int) -> Iterator[Finding]:
    for name, words in WORDS.items():
        with tempfile.TemporaryDirectory() as folder:
            execute([PEER_PYTHON, str(PEERS / "sb3_off_policy_loss.py"), name, "a.npz"], cwd=folder)
            theirs = {key: torch.tensor(x) for key, x in np.load(Path(folder, "a.npz")).items()}
        minibatch = ReplayBatch(
            theirs["observations"].float(),
            theirs["actions"].float(),
            theirs["rewards"][:, 0],
            theirs["next_observations"].float(),
            0.99 * (1 - theirs["dones"][:, 0]),
        )
        config = Job.composed(Loader().compose_job(f"{words} {COMMON}".split()), []).config
        with assemble(config) as loop:
            algorithm = loop.algorithm
            with torch.no_grad():
                (_load_dqn if "DQN" in name else _load_soft)(algorithm, theirs)
            noise = [] if "DQN" in name else [theirs["noise"].expand(2, -1, -1)]
            ours = algorithm.gradient_step(minibatch, *noise)
        yield Finding(f"{name}: terminations in it", theirs["dones"].sum().item(), at_least=1)
        for own in sorted(THEIR_NAMES.keys() & ours.keys()):
            difference = abs(ours[own].item() / theirs[f"train/{THEIR_NAMES[own]}"].item() - 1)
            yield Finding(f"  {own}, relative difference", 1e6 * difference, "millionths", under=10)


def _under(theirs: dict, prefix: str, *names: str) -> list[torch.Tensor]:
    """In the order of their layers."""
    found = (item for item in theirs.items() if item[0].startswith(f"weight/{prefix}."))
    return [values for key, values in found if key.rpartition(".")[2] in names]


def _load(network: nn.Module, weights: list[torch.Tensor]) -> None:
    for own, values in zip(network.parameters(), weights, strict=True):
        own.copy_(values.view_as(own))


def _load_dqn(dqn, theirs: dict) -> None:
    prefix = "q_net" if "weight/q_net.q_net.0.weight" in theirs else "quantile_net"
    for network, name in (dqn.policy, prefix), (dqn.target_policy, f"{prefix}_target"):
        *hidden, weight, bias = _under(theirs, name, "weight", "bias")
        by_action = (x.unflatten(0, (-1, 2)).transpose(0, 1).flatten(0, 1) for x in (weight, bias))
        _load(network, [*hidden, *by_action])


def _load_soft(algorithm, theirs: dict) -> None:
    _load(algorithm.policy, _under(theirs, "actor", "weight", "scale", "bias"))
    for name, critics in algorithm.agent.networks().items():
        prefix = "critic" if name == "critics" else "critic_target"
        each = [_under(theirs, f"{prefix}.qf{i}", "weight", "scale", "bias") for i in range(2)]
        stacked = [torch.stack([x.t() for x in pair]) for pair in zip(*each, strict=True)]
        if critics.batch_norms:  # theirs take turns with the layers
            pairs = list(zip(stacked[::2], stacked[1::2], strict=True))
            stacked = [x for pair in (*pairs[1::2], *pairs[::2]) for x in pair]
        _load(critics, stacked)
