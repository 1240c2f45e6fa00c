"""Store small runs of this release, for every later one to open: python tests/stored/make.py

They go in tests/stored/VERSION, or in the folder given. Never change one that has been released.
"""

import contextlib
import sys
from pathlib import Path

import rlrun

SMALL = [
    *("~tuned", "n_epochs=2", "batch_size=24", "sampler.n_envs=2"),
    *("eval.every=2", "eval.episodes=2", "env.max_episode_length=20"),
]
OFF_POLICY = ["algo.critic_hidden_sizes=[4]", "algo.warmup_steps=24", "algo.minibatch_size=8"]
IMITATION = [
    *("algo.expert=rlrun.experts:point", "algo.expert_episodes=2"),
    *("algo.discriminator_hidden_sizes=[4]", "baseline.hidden_sizes=[4]"),
]
RUNS = {
    "trpo": ["algo=trpo", "env=swimmer"],
    "ppo": ["algo=ppo", "env=cartpole", "baseline.hidden_sizes=[4]"],
    "vpg_gru": ["algo=vpg", "env=pendulum", "policy=gru", "policy.memory_size=4"],
    "sac": ["algo=sac", "env=pendulum", *OFF_POLICY],
    "maml": ["algo=maml_ppo", "env=point", "env.kwargs.goal=null"],
    "rl2": ["algo=rl2_trpo", "env=bandit", "policy.memory_size=4"],
    "multi": ["experiment=trpo_multi_point"],
    "embedded": ["algo=trpo", "env=embedded", "env.id=rlrun/Point-v0", "env.policy=multi"],
    "go_explore": ["algo=go_explore", "env=cartpole"],
    "gail": ["algo=gail", "env=point", *IMITATION],
}


def make(folder):
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):  # so that the recorded command holds no path
        for name, words in RUNS.items():
            network = ["policy.hidden_sizes=[4]"] * (name != "go_explore")
            run = rlrun.train([*words, *SMALL, *network, f"run_dir={name}"])
            for path in [run / "run.log", run / ".lock", *run.glob("events.*")]:
                path.unlink(missing_ok=True)


if __name__ == "__main__":
    make(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / rlrun.__version__)
