"""The stable names of rlrun's own parts, as `_target_: rlrun.parts.NAME` in a config.

Saved runs refer to these names, so none is ever removed, though its module may move.
"""

import importlib
from typing import Any

BY_GROUP = {
    "env": {
        "EnvFactory": "envs.factory",
        "Atari": "envs.suites.factories",
        "Bsuite": "envs.suites.factories",
        "DmControl": "envs.suites.factories",
        "EnvPool": "envs.suites.vectorized",
        "Fetch": "envs.suites.factories",
        "Embedded": "envs.tasks.embedded",
        "MetaWorld": "envs.suites.metaworld",
        "Multi": "envs.tasks.multi",
        "MiniGrid": "envs.suites.factories",
        "Mjlab": "envs.suites.vectorized",
        "PettingZoo": "envs.games.factory",
        "Retro": "envs.suites.factories",
    },
    "policy": {
        "CodesignPolicy": "nets.codesign",
        "EmbeddingPolicy": "nets.sale",
        "NetworkPolicy": "nets.policy",
        "RandomPolicy": "nets.policy",
    },
    "baseline": {
        "Baseline": "nets.baselines",
        "GaussianMlpBaseline": "nets.baselines",
        "LinearFeatureBaseline": "nets.baselines",
        "MlpBaseline": "nets.baselines",
        "SharedBaseline": "nets.baselines",
    },
    "algo": {
        "BC": "algos.bc",
        "CrossQ": "algos.crossq",
        "DQN": "algos.dqn",
        "ERWR": "algos.erwr",
        "GAIL": "algos.gail",
        "GailPPO": "algos.gail",
        "GoExplore": "algos.go_explore",
        "MamlPPO": "algos.maml",
        "MamlTRPO": "algos.maml",
        "MamlVPG": "algos.maml",
        "NOP": "algos.nop",
        "NPO": "algos.ppo",
        "PPO": "algos.ppo",
        "PPOPenalty": "algos.ppo",
        "REPS": "algos.reps",
        "SAC": "algos.sac",
        "TD3": "algos.td3",
        "TD7": "algos.td7",
        "TQC": "algos.tqc",
        "TRPO": "algos.trpo",
        "VPG": "algos.vpg",
    },
    "sampler": {
        "LocalSampler": "sampling.local",
        "ImportanceSampler": "sampling.importance",
        "ProcessSampler": "sampling.workers.pool",
        "RaySampler": "sampling.workers.ray",
    },
}
MODULES = {name: module for group in BY_GROUP.values() for name, module in group.items()}

# By their choice of `sampler=`. They differ only in where the environments run, and save the same
# state, so a resume may move among them and a report counts them as one.
INTERCHANGEABLE_SAMPLERS = {
    "local": "rlrun.parts.LocalSampler",
    "process": "rlrun.parts.ProcessSampler",
    "ray": "rlrun.parts.RaySampler",
}


def __getattr__(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(f"rlrun.parts has no {name}")
    return getattr(importlib.import_module(f"rlrun.{MODULES[name]}"), name)
