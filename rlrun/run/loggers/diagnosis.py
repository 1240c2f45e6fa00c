"""Noticing that a run is going nowhere, and saying why that may be."""

import statistics
from collections.abc import Iterator, Sequence

from rlrun.run.messages import number
from rlrun.types import Metrics

FEWEST_ROWS, FEWEST_STEPS = 20, 20_000
KEPT = {"steps", "return_mean", "length_mean", "kl", "entropy", "explained_variance"}


def diagnose(rows: Sequence[Metrics]) -> str | None:
    """None if the return has risen by more than its noise, or if it is too soon to tell."""
    if len(rows) < FEWEST_ROWS or rows[-1]["steps"] < FEWEST_STEPS:
        return None
    returns = [row["return_mean"] for row in rows if "return_mean" in row]
    if (count := len(returns) // 4) < 3:
        return None
    first, last = returns[: min(count, 5)], returns[-count:]
    before, now = statistics.fmean(first), statistics.fmean(last)
    noise = statistics.stdev(last) * (1 / len(first) + 1 / len(last)) ** 0.5
    if now - before > 2 * noise:
        return None
    causes = list(_causes(rows, returns)) or [
        "The observation may lack what the task needs (try policy=gru), the reward may come too "
        "late for algo.discount, or it may just need more steps."
    ]
    heading = f"The return has not risen: it began at {number(before)}, and is {number(now)}."
    return "\n  ".join([heading, *causes])


def _causes(rows: Sequence[Metrics], returns: list[float]) -> Iterator[str]:
    def typical(name: str, among: Sequence[Metrics] = rows[-len(rows) // 4 :]) -> float:
        return statistics.median([row[name] for row in among if name in row] or [float("nan")])

    if returns.count(statistics.mode(returns)) > 0.9 * len(returns):
        yield (
            "Nearly every episode has the same return, so there is nothing to learn from. Shape "
            "the reward, or explore more: policy.init_std, algo.entropy_coeff, algo.replay=her or "
            "algo=go_explore."
        )
        return
    if (kl := typical("kl")) > 0.1:
        yield f"Each update moves the policy a long way (KL {number(kl)}). Lower algo.lr."
    elif kl < 1e-5:
        yield f"The updates hardly move the policy (KL {number(kl)}). Raise algo.lr."
    began, entropy = typical("entropy", rows[:1]), typical("entropy")
    if 0 <= entropy < 0.1 * began:
        yield "The policy has stopped exploring. Raise algo.entropy_coeff."
    if typical("explained_variance") < 0.1:
        yield (
            "The baseline predicts almost none of the return. The reward may be noisy, or depend "
            "on something that is not observed (try policy=gru, or env.critic_keys)."
        )
    if 1 < (length := typical("length_mean")) < 5:
        yield f"Episodes last only {number(length)} steps. Check what ends them."
