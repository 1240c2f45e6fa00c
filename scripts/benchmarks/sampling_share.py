"""Prints the time of collecting from the swarm, over that of its steps and of acting alone.

Its arguments are the overrides of the run.
"""

import sys
import time
from statistics import median

from rlrun.compile import compiling
from rlrun.config.compose import Loader
from rlrun.run.build import assemble, try_environment
from rlrun.run.fused import choose_compiler
from rlrun.run.job import Job


def timed(method, seconds):
    def call(*arguments):
        start = time.perf_counter()
        result = method(*arguments)
        seconds.append(time.perf_counter() - start)
        return result

    return call


with assemble(Job.composed(Loader().compose_job(sys.argv[1:]), []).config) as loop:
    choose_compiler(loop, None)
    try_environment(loop, None)
    own, ratios = [], []
    swarm = loop.sampler._collector.envs.resumable.copies.env
    type(swarm).step = timed(type(swarm).step, own)
    with compiling(loop.compiler):
        actor = loop.algorithm.policy.actor()
        actor.act = timed(actor.act, own)
        for _ in range(8):
            own.clear()
            timed(loop.stats.collect, whole := [])(actor, loop.settings.batch)
            ratios.append(whole[0] / sum(own))
print(median(ratios[1:]))
