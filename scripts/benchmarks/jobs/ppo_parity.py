"""On one batch and the same weights, rlrun's PPO must compute what Stable-Baselines3's does."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from benchmarks.measure import PEER_PYTHON, PEERS, Finding, execute

from rlrun.config.compose import Loader
from rlrun.nets.baselines import Points, squared_error
from rlrun.run.build import assemble
from rlrun.run.job import Job
from rlrun.types import Batch

WORDS = [
    *(
        "algo=ppo",
        "env=hopper",
        "tuned=ppo/plain",
        "algo.center_adv=false",
        "algo.entropy_coeff=0.01",
    ),
    *("env.normalize_obs=false", "env.normalize_reward=false"),
]
ARRAYS = ("observation", "action", "reward", "next_observation", "terminated", "truncated")


def run(repeats: int) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        execute([PEER_PYTHON, str(PEERS / "sb3_ppo_loss.py"), "batch.npz"], cwd=folder)
        theirs = dict(np.load(Path(folder, "batch.npz")))
    shape = theirs["reward"].shape
    no_memory, zeros = np.zeros((*shape, 0), np.float32), np.zeros(shape, np.int64)
    batch = Batch(
        **{name: theirs[name] for name in ARRAYS},
        state=no_memory,
        next_state=no_memory,
        step=zeros,
        score=zeros,
        success=np.full(shape, np.nan),
        valid=np.ones(shape, bool),
        info={},
    )
    config = Job.composed(Loader().compose_job(WORDS), []).config
    with assemble(config) as loop, torch.no_grad():
        ppo = loop.algorithm
        _load(ppo, theirs, "old")
        samples, _, target = ppo.estimate(batch, np.ones(shape), 0.0)
        _load(ppo, theirs, "new")
        new = samples.under(ppo.policy)
        gain, metrics = ppo.objective(new, samples, 0.0)
        points = Points(samples.observation[0], samples.state[0], samples.reset[0])
        error = squared_error(ppo.baseline.predict(points), samples.target, samples.value, None)
        loss = error.mean() - gain - ppo.entropy.bonus(new, samples, 0.0)
    ours = {
        "advantage": samples.advantage.reshape(shape).numpy(),
        "target": target,
        "train/policy_gradient_loss": -gain.item(),
        "train/value_loss": 2 * error.mean().item(),
        "train/clip_fraction": metrics["clip_fraction"],
        "train/loss": loss.item(),
    }
    yield Finding("terminations in the batch", batch.terminated.sum(), at_least=1)
    yield Finding("time limits in the batch", batch.truncated.sum(), at_least=1)
    yield Finding("share of ratios clipped", metrics["clip_fraction"], at_least=0.05)
    for name, figure in ours.items():
        difference = np.abs(figure - theirs[name]).max() / np.abs(theirs[name]).max()
        yield Finding(f"{name}, relative difference", 1e6 * difference, "millionths", under=10)


def _load(ppo, theirs: dict[str, np.ndarray], when: str) -> None:
    for network, trunk, head in (
        (ppo.policy, "policy_net", "action_net"),
        (ppo.baseline.network, "value_net", "value_net"),
    ):
        layers = [module for module in network.modules() if isinstance(module, torch.nn.Linear)]
        names = (f"mlp_extractor.{trunk}.0", f"mlp_extractor.{trunk}.2", head)
        for layer, name in zip(layers, names, strict=True):
            layer.weight.copy_(torch.from_numpy(theirs[f"{when}/{name}.weight"]))
            layer.bias.copy_(torch.from_numpy(theirs[f"{when}/{name}.bias"]))
    ppo.policy.head.raw_std.copy_(torch.from_numpy(theirs[f"{when}/log_std"]))
