"""Defaults that follow the number of environments.

The built-in files are written for a few. With many more, each would get only a step or two of a
batch. So the batch grows, and with it whatever keeps the number of epochs and updates as it was.
"""

import math
from collections.abc import Collection

from rlrun.config import keys
from rlrun.config.keys import Config

STEPS_EACH = 24  # that an environment gets of a batch, unless the algorithm's default is fewer
_GROW = ("batch_size", "total_steps", "algo.minibatch_size", "baseline.minibatch_size")
_SHRINK = ("algo.updates_per_step",)


def scaled_defaults(
    defaults: Config, n_envs: object, budget: object, own: Collection[str]
) -> Config:
    """New values for keys of the flat `defaults`, but none for the user's `own` or their rivals.

    `defaults` holds the number of environments that they were written for.
    """
    taken = {*own, *keys.rivals_of(own)}
    batch, written_for = defaults.get("batch_size"), defaults.get("sampler.n_envs")
    if "batch_size" in taken or not (batch and written_for and isinstance(n_envs, int | float)):
        return {}
    if not 1 < (factor := n_envs * min(STEPS_EACH, batch // written_for) / batch) < 1e6:
        return {}
    free = {key: x for key, x in defaults.items() if key not in taken and type(x) in (int, float)}
    grown = {key: round(free[key] * factor) for key in _GROW if key in free}
    if warmup := free.get("algo.warmup_steps"):  # which must leave room in a budget of the user's
        most = (
            budget // 10 if isinstance(budget, int | float) and "total_steps" in own else math.inf
        )
        grown["algo.warmup_steps"] = round(max(warmup, min(warmup * factor, most)))
    return grown | {key: free[key] / factor for key in _SHRINK if key in free}
