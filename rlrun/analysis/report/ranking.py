"""The step at which runs can fairly be compared."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rlrun.analysis.report.runs import Run


class Cutoff(NamedTuple):
    step: float  # infinite if each run counts with its last value
    behind: list[Run]  # the unfinished runs that have come too short a way to count


def cutoff(runs: Sequence[Run], metric: str) -> Cutoff:
    """The last step that all the runs have reached.

    Two kinds of run do not hold it back. One that reached its target return needed no more steps.
    One that failed early, or has only just begun, would have all the others ranked untrained.
    """
    finished = [run for run in runs if run.finished]
    if metric == "steps":  # how long each took, which only its end tells
        return Cutoff(math.inf, [run for run in runs if finished and not run.finished])
    furthest = max(run.last_step for run in finished or runs)
    expected = min((run.last_step for run in finished if not run.solved), default=furthest)
    behind = [run for run in runs if not run.finished and run.last_step < expected / 2]
    counted = [run for run in runs if run not in behind]
    budgets = {_budget(run) for run in counted}
    if len(budgets) == 1 and None not in budgets:
        return Cutoff(math.inf, behind)
    reached = min((run.last_step for run in counted if not run.solved), default=math.inf)
    step = max(reached, *(run.curve.steps[0] for run in counted))  # where each has a value
    return Cutoff(step if any(run.last_step > step for run in counted) else math.inf, behind)


def _budget(run: Run) -> tuple[object, ...] | None:
    """What it has spent. Equal budgets need not end on one step, since batches are whole."""
    get = run.settings.get
    if not run.finished:
        return None
    if get("total_steps"):
        return get("stop.minutes"), get("total_steps")
    if get("n_epochs"):
        epoch = get("algo._target_"), get("batch_size"), get("batch_episodes")
        # MAML takes a batch for each task in each round.
        batches = get("algo.inner_steps") and (get("algo.inner_steps"), get("sampler.n_envs"))
        return get("stop.minutes"), get("n_epochs"), epoch, batches
    return None
