"""CPU time that a sampler adds, as JSON. The arguments are rlrun's, such as `sampler=process`.

Collects of one step and of 500 steps for each environment give the cost of a call and of a step.
"""

import json
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from rlrun.config.compose import Loader
from rlrun.config.schema import build
from rlrun.config.settings import read_settings
from rlrun.run.assets import RunAssets
from rlrun.run.build import numerics
from rlrun.run.job import Job
from rlrun.run.policies import make_policy
from rlrun.types import BatchSize

JOB = ["env=gym", f"env.id={Path(__file__).with_name('costly_envs.py')}:Free"]
JOB += ["env.max_episode_length=1000"]
LONG = 500


def cpu_seconds() -> tuple[float, float]:
    """Of the learner, and of all the processes under it."""
    others = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            others += sum(child.cpu_times()[:2])
    return time.process_time(), others


def main() -> None:
    config = Job.composed(Loader().compose_job([*JOB, *sys.argv[1:]]), []).config
    with numerics(read_settings(config)):
        policy, env = make_policy(config, 0, RunAssets())
        offered = {"env": env, "spaces": policy.spaces, "seed": 0}
        with closing(build("sampler", config["sampler"], offered)) as sampler:

            def cost(calls: int, steps: int) -> list[float]:
                before, actor = cpu_seconds(), policy.actor()
                for _ in range(calls):
                    sampler.collect(actor, BatchSize(steps=steps * sampler.n_envs))
                return [
                    (now - then) / calls for now, then in zip(cpu_seconds(), before, strict=True)
                ]

            start, short, long = cost(1, 1), cost(1000, 1), cost(40, LONG)
            steps = (LONG - 1) * sampler.n_envs
    figures = {"start": sum(start)}
    for who, one, many in zip(("learner", "others"), short, long, strict=True):
        figures |= {f"{who} call": one, f"{who} step": (many - one) / steps}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
