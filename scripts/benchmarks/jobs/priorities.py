"""Drawing a minibatch by priority from a million steps, beside the update that uses it."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np
from benchmarks.measure import Finding

from rlrun.compile import Compiler, compiling
from rlrun.config.compose import Loader
from rlrun.data.priorities import SumTree
from rlrun.run.build import assemble
from rlrun.run.job import Job

RUNS = "algo=rainbow env=cartpole", "algo=sac env=half_cheetah algo.replay=prioritized"


def seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(200):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def run(repeats: int) -> Iterator[Finding]:
    tree, rng = SumTree(10**6), np.random.default_rng(0)
    tree.set(np.arange(10**6), rng.exponential(size=10**6))
    for words in RUNS:
        overrides = [*words.split(), "~tuned", "algo.warmup_steps=1000", "batch_size=1000"]
        config = Job.composed(Loader().compose_job(overrides), []).config
        with assemble(config) as loop, compiling(Compiler(required=True)):
            algorithm = loop.algorithm
            algorithm.epoch(loop.sampler, 0.0)
            size, minibatch = algorithm.minibatch_size, algorithm.draw_minibatch()
            update = seconds(lambda: algorithm.update(minibatch))  # noqa: B023
        draw = seconds(lambda: tree.draw(size, rng))  # noqa: B023
        renew = seconds(lambda: tree.set(rng.integers(10**6, size=size), 1.0))  # noqa: B023
        yield Finding(f"{words}: an update", 1e6 * update, "microseconds")
        yield Finding("  drawing, over that", draw / update, "x", under=0.1)
        yield Finding("  setting the new priorities, over that", renew / update, "x")
