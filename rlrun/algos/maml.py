"""Model-agnostic meta-learning: Finn et al. (2017).

Maximises the mean over tasks of J(w'), where w' is the weights w after `inner_steps` policy
gradient steps on that task. The gradient goes through those steps, second derivatives included.
Each of the sampler's environments plays one task.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import Annotated, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from rlrun.algos.adaptation import Adaptation, adapted_actor
from rlrun.algos.algorithm import Algorithm
from rlrun.algos.ppo import clipped_gain
from rlrun.algos.samples import Samples
from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError, RunError
from rlrun.maths.optimization import Product, flatten, line_search, natural_step
from rlrun.nets.distributions import Distribution
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.sampling.episodes import ended_episodes
from rlrun.sampling.evaluation import Evaluator, pre_adaptation
from rlrun.types import Actor, Batch, Metrics, Sampler, Task

log = logging.getLogger(__name__)

_LONGEST_STEP = 50.0  # in any one weight; the exponential of not much more overflows


class Lesson(NamedTuple):
    """One task's experience in an epoch."""

    practice: Sequence[Samples]  # a batch for each inner step
    result: Samples  # and the batch that the adapted weights played


@dataclass(kw_only=True)
class Maml(Algorithm):
    """A subclass supplies `objective` and `improve`."""

    batch_is_per_env = True

    env: EnvFactory
    adaptation: Adaptation
    entropy_coeff: NonNegativeFloat

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        """J, of one task's adapted policy."""
        raise NotImplementedError

    def improve(self, lessons: Sequence[Lesson], progress: float) -> Metrics:
        raise NotImplementedError

    def check(self) -> None:
        if self.env.trial_episodes:
            raise InputError(
                "MAML adapts by gradient steps, not in trials. Use env.trial_episodes=null."
            )
        super().check()
        self.env.require_tasks("MAML")

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        tasks = tuple(self.env.draw_tasks(self.rng, sampler.n_envs))
        if self.adaptation.inner_steps > 1:  # the statistics never see the rounds in between
            self._wild_readings.steps = None
        first = self._collect(sampler, self.policy.actor(), tasks)
        with self.normalising(first, self.adaptation.discount):
            weights, rounds = self._adapt(sampler, tasks, first)
            last = self._collect(sampler, adapted_actor(self.policy, weights), tasks, scored=True)
            results = self.adaptation.estimate(last, weights)
            lessons = list(map(Lesson, zip(*rounds, strict=True), results))
            metrics = {
                "entropy": fmean(result.mean(result.old.entropy()) for result in results),
                "adaptation_kl": fmean(result.measure_kl(self.policy) for result in results),
            }
            metrics |= self.improve(lessons, progress)
        self.observe(last, self.adaptation.discount)
        if not (progress or last.done.any()):
            log.warning(
                "No episode ended, so no return is logged: each of MAML's batches starts new ones. "
                "Use batch_episodes, or a batch_size that holds a whole episode."
            )
        return pre_adaptation(ended_episodes(first)) | metrics

    def evaluate(self, evaluator: Evaluator) -> Metrics:
        def adapt(sampler: Sampler, tasks: tuple[Task, ...]) -> Actor:
            first = self._collect(sampler, self.policy.actor(), tasks)
            return adapted_actor(self.policy, self._adapt(sampler, tasks, first)[0])

        return evaluator.adapting(self.policy, adapt)

    def _collect(
        self, sampler: Sampler, actor: Actor, tasks: tuple[Task, ...], *, scored: bool = False
    ) -> Batch:
        each, count = self.batch_size, len(tasks)
        steps, episodes = each.steps and each.steps * count, each.episodes and each.episodes * count
        size = replace(each, steps=steps, episodes=episodes, tasks=tasks, scored=scored)
        return sampler.collect(actor, size)

    def _adapt(
        self, sampler: Sampler, tasks: tuple[Task, ...], batch: Batch
    ) -> tuple[Tensor, list[list[Samples]]]:
        """From the policy's own `batch`: each task's weights [B, P], and its samples by round."""
        weights = start = flatten(self.policy.trainable()).expand(len(tasks), -1)
        rounds: list[list[Samples]] = []
        while len(rounds) < self.adaptation.inner_steps:
            if rounds:
                batch = self._collect(sampler, adapted_actor(self.policy, weights), tasks)
            rounds.append(self.adaptation.estimate(batch, weights))
            steps = zip(weights, rounds[-1], strict=True)
            weights = torch.stack(
                [self.adaptation.step(w.clone(), s, differentiable=False) for w, s in steps]
            )
            if not (weights - start).abs().max() < _LONGEST_STEP:
                raise RunError("Adapting to a task diverged. Try a smaller algo.inner_lr.")
        return weights, rounds

    def meta_gradient(self, lessons: Sequence[Lesson]) -> Tensor:
        """[P]. One task's graph at a time, so that memory does not grow with their number."""
        start = flatten(self.policy.trainable()).requires_grad_()
        total = torch.zeros_like(start)
        for practice, result in lessons:
            weights = self.adaptation.path(start, practice, differentiable=True)[-1]
            gain = self._gain(self.adaptation.under(weights, result), result)
            total += torch.autograd.grad(gain, start)[0]
        return total / len(lessons)

    def gain_and_kl(self, lessons: Sequence[Lesson]) -> tuple[float, float]:
        """The objective, and how far the adapted policies are from those that played."""
        start, gains, kls = flatten(self.policy.trainable()), [], []
        for practice, result in lessons:
            weights = self.adaptation.path(start, practice, differentiable=False)[-1]
            new = self.adaptation.under(weights, result)
            gains.append(self._gain(new, result).item())
            kls.append(result.kl(new).item())
        return fmean(gains), fmean(kls)

    def _gain(self, new: Distribution, samples: Samples) -> Tensor:
        gain = self.objective(new, samples)
        if self.entropy_coeff:
            return gain + self.entropy_coeff * samples.mean(new.entropy())
        return gain


@dataclass(kw_only=True)
class MamlTRPO(Maml):
    """The limit is on the KL of the adapted policies."""

    max_kl_step: PositiveFloat
    cg_iterations: PositiveInt
    cg_damping: NonNegativeFloat
    fisher_fraction: Annotated[float, Field(gt=0, le=1)]
    backtrack_ratio: Annotated[float, Field(gt=0, lt=1)]
    max_backtracks: NonNegativeInt

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        return samples.surrogate(new)

    def improve(self, lessons: Sequence[Lesson], progress: float) -> Metrics:
        count = math.ceil(self.fisher_fraction * len(lessons))
        fisher = self.fisher_product(
            [lessons[i] for i in self.rng.permutation(len(lessons))[:count]]
        )
        gradient = self.meta_gradient(lessons)
        step = natural_step(fisher, gradient, self.max_kl_step, self.cg_iterations)
        before = fmean(self._gain(result.old, result) for _, result in lessons)
        kl = 0.0

        def good() -> bool:
            nonlocal kl
            gain, kl = self.gain_and_kl(lessons)
            return gain > before and kl <= self.max_kl_step

        tries = self.max_backtracks
        scale = line_search(self.policy.trainable(), step, good, self.backtrack_ratio, tries)
        if not (scale and tries):
            kl = self.gain_and_kl(lessons)[1]
        return {"kl": kl, "grad_norm": float(gradient.norm()), "line_search_scale": scale}

    def fisher_product(self, lessons: Sequence[Lesson]) -> Product:
        """v -> (F + damping I) v, where F is that KL's Hessian in the weights before adaptation."""
        tasks = [self._task_product(*lesson) for lesson in lessons]
        return lambda v: torch.stack([task(v) for task in tasks]).mean(0) + self.cg_damping * v

    def _task_product(self, practice: Sequence[Samples], result: Samples) -> Product:
        """F = D' G D, where G is the adapted policy's Fisher matrix and D = dw'/dw.

        Each step's factor of D is symmetric, so a backward pass serves to go forwards too. That
        spares the third derivatives that differentiating the KL twice would work out.
        """
        start = flatten(self.policy.trainable()).requires_grad_()
        path = self.adaptation.path(start, practice, differentiable=True)
        kl = result.kl(self.adaptation.under(path[-1], result))
        (slope,) = torch.autograd.grad(kl, path[-1], create_graph=True)

        def product(v: Tensor) -> Tensor:
            for before, after in pairwise(path):
                (v,) = torch.autograd.grad(after, before, v, retain_graph=True)
            return torch.autograd.grad(slope, start, v, retain_graph=True)[0]

        return product


@dataclass(kw_only=True)
class MamlVPG(Maml):
    descent: MinibatchOptimizer

    def __post_init__(self) -> None:
        self.descent.attach(self.policy.trainable(), "algo")

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        return samples.weighted_log_prob(new)

    def improve(self, lessons: Sequence[Lesson], progress: float) -> Metrics:
        """A minibatch is made of whole tasks."""
        lr, norms = self.descent.schedule(progress), []
        steps = lessons[0].result.weight.numel()
        for index in self.descent.minibatches(len(lessons), steps, self.rng):
            gradient = self.meta_gradient([lessons[i] for i in index.tolist()])
            weights = torch.cat([parameter.reshape(-1) for parameter in self.policy.trainable()])
            norms.append(self.descent.step(-gradient @ weights))  # a loss with that gradient
        return {"kl": self.gain_and_kl(lessons)[1], "grad_norm": fmean(norms), "lr": lr}


@dataclass(kw_only=True)
class MamlPPO(MamlVPG):
    clip_range: PositiveFloat

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        gain, _ = clipped_gain(samples.ratio(new), samples.advantage, self.clip_range)
        return samples.mean(gain)
