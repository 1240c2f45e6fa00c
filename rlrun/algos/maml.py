"""Model-agnostic meta-learning: Finn et al. (2017).

Maximises the mean over tasks of J(w'), where w' is the weights w after `inner_steps` policy
gradient steps on that task. The gradient goes through those steps, second derivatives included.
Each of the sampler's environments plays one task.

Weights are one flat vector [P]: the policy's trainable parameters, end to end.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from rlrun.algos.algorithm import Algorithm
from rlrun.algos.on_policy import Layout, Samples
from rlrun.algos.ppo import clipped_surrogate
from rlrun.algos.trpo import TrustRegion
from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError, RunError
from rlrun.maths.optimization import Product, flatten, shaped_like
from rlrun.maths.returns import advantages, standardised
from rlrun.nets.actors import StackedActor
from rlrun.nets.baselines import Baseline, Points
from rlrun.nets.distributions import Distribution
from rlrun.nets.normalizers import RewardScaler
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.nets.policy import NetworkPolicy, Policy, TorchActor
from rlrun.sampling.episodes import ended_episodes
from rlrun.sampling.evaluation import Evaluator, pre_adaptation
from rlrun.types import Actor, Array, Batch, Fraction, Metrics, Sampler, Settings, Task

log = logging.getLogger(__name__)

_LONGEST_STEP = 50.0  # in any one weight; the exponential of not much more overflows


@dataclass(frozen=True, kw_only=True)
class Adaptation(Settings):
    """The inner loop: w' = w + inner_lr * the policy gradient at w."""

    policy: Policy
    baseline: Baseline
    rewards: RewardScaler
    discount: Fraction
    gae_lambda: Fraction
    center_adv: bool
    inner_lr: PositiveFloat
    inner_steps: PositiveInt
    inner_loss: Literal["vanilla", "surrogate"]

    def __post_init__(self) -> None:
        if not (self.baseline.is_zero or hasattr(self.baseline, "refitted")):
            raise InputError(
                "MAML fits a baseline to each task's own batch, by least squares. Use "
                "baseline=linear_feature or baseline=zero."
            )

    def under(self, weights: Tensor, samples: Samples) -> Distribution:
        return samples.under(Adapted(self.policy, weights))

    def step(self, weights: Tensor, samples: Samples, *, differentiable: bool) -> Tensor:
        if not differentiable:
            weights = weights.detach().requires_grad_()
        new = self.under(weights, samples)
        objective = samples.weighted_log_prob if self.inner_loss == "vanilla" else samples.surrogate
        (gradient,) = torch.autograd.grad(objective(new), weights, create_graph=differentiable)
        after = weights + self.inner_lr * gradient
        return after if differentiable else after.detach()

    def path(
        self, start: Tensor, rounds: Sequence[Samples], *, differentiable: bool
    ) -> list[Tensor]:
        """`start`, and the weights after a step on each of `rounds`."""
        path = [start]
        for samples in rounds:
            path.append(self.step(path[-1], samples, differentiable=differentiable))
        return path

    def estimate(self, batch: Batch, weights: Tensor) -> list[Samples]:
        """Each task's samples with their advantages. Column i was played with `weights[i]`."""
        reward, done = self.rewards(batch.reward), batch.done
        # A task is to do well within the time limit, so no end of an episode bootstraps.
        gae = partial(advantages, reward=reward, terminated=done, done=done, discount=self.discount)
        zero = np.zeros(reward.shape)
        returns = gae(value=zero, next_value=zero, gae_lambda=1.0)
        columns = [batch[:, i : i + 1] for i in range(len(weights))]
        values = [self._values(column, returns[:, [i]]) for i, column in enumerate(columns)]
        value, next_value = np.concatenate(values, axis=-1)
        advantage = gae(value=value, next_value=next_value, gae_lambda=self.gae_lambda)
        return [
            self._samples(column, weights[i].clone(), advantage[:, [i]])
            for i, column in enumerate(columns)
        ]

    @torch.no_grad()
    def _values(self, task: Batch, returns: Array) -> Array:
        """V(s) and V(s') [2, T, 1], from a baseline that knows this batch of this task alone."""
        values, valid, inputs = np.zeros((2, *returns.shape)), task.valid, self.policy.inputs
        if not hasattr(self.baseline, "refitted"):  # so it is zero
            return values
        ended = np.logical_or.accumulate(task.done[::-1])[::-1]  # only these steps have a return
        known = ended if ended.any() else valid
        points = Points.before(task, inputs, known)
        fit = self.baseline.refitted(points, inputs.tensor(returns[known]))
        values[0][valid] = fit.predict(Points.before(task, inputs)).numpy(force=True)
        values[1, :-1] = values[0, 1:]
        cut = valid & ~ended
        values[1][cut] = fit.predict(Points.after(task, inputs, cut)).numpy(force=True)
        return values

    def _samples(self, task: Batch, weights: Tensor, advantage: Array) -> Samples:
        layout = Layout(task, self.policy)
        samples = Samples.of(task, layout, Adapted(self.policy, weights))
        if self.center_adv:
            advantage = standardised(advantage, task.valid)
        return replace(samples, advantage=layout.cut(advantage))


class Adapted(Policy):
    """A policy with other `weights` [P]. Gradients flow to those, and to whatever made them."""

    def __init__(self, policy: Policy, weights: Tensor) -> None:
        super().__init__(spaces=policy.spaces, inputs=policy.inputs)
        self.policy, parameters = policy, policy.trainable()
        names = {parameter: name for name, parameter in policy.named_parameters()}
        views = zip(parameters, shaped_like(parameters, weights), strict=True)
        self._weights = {names[parameter]: view for parameter, view in views}
        self.state_size, self.sequence_length = policy.state_size, policy.sequence_length

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        return torch.func.functional_call(self.policy, self._weights, (observation, state, reset))


def adapted_actor(policy: Policy, weights: Tensor) -> Actor:
    """Acts in environment i with `weights[i]`."""
    if (
        isinstance(policy, NetworkPolicy)
        and policy.numpy_parts
        and StackedActor.covers(*policy.numpy_parts)
    ):
        parameters: Sequence[Tensor] = policy.trainable()
        views = dict(zip(parameters, shaped_like(parameters, weights), strict=True))
        return StackedActor(policy.inputs, policy.encoder, policy.head, views)
    # Each row is copied, since where it lies in memory can change the rounding.
    return SeparateActors([TorchActor(Adapted(policy, row.clone())) for row in weights])


@dataclass(frozen=True)
class SeparateActors:
    """The plain way: an actor for each environment."""

    actors: Sequence[Actor]

    @property
    def state_size(self) -> int:
        return self.actors[0].state_size

    def for_envs(self, envs: slice) -> Actor:
        return SeparateActors(self.actors[envs])

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return self.actors[0].draw_noise(rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        rows = [
            actor.act(observation[[i]], state[[i]], None if noise is None else noise[[i]])
            for i, actor in enumerate(self.actors)
        ]
        actions, states = zip(*rows, strict=True)
        return np.concatenate(actions), np.concatenate(states)


class TaskSamples(NamedTuple):
    """One task's experience in an epoch."""

    support: Sequence[Samples]  # a batch for each inner step
    query: Samples  # and the batch that the adapted weights played


@dataclass(kw_only=True)
class Maml(Algorithm):
    """A subclass supplies `objective` and `improve`."""

    batch_is_per_env = True

    env: EnvFactory
    adaptation: Adaptation
    entropy_coeff: NonNegativeFloat

    def planned_updates(self, epochs: float, size: int) -> float:
        return 0

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        """J, of one task's adapted policy."""
        raise NotImplementedError

    def improve(self, tasks: Sequence[TaskSamples], progress: float) -> Metrics:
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
            self._outlier_log.steps = None
        first = self.collect(sampler, self.policy.actor(), tasks)
        with self.normalising(first, self.adaptation.discount):
            weights, rounds = self.adapt(sampler, tasks, first)
            last = self.collect(sampler, adapted_actor(self.policy, weights), tasks, scored=True)
            queries = self.adaptation.estimate(last, weights)
            metrics = {
                "entropy": fmean(query.mean(query.old.entropy()) for query in queries),
                "adaptation_kl": fmean(query.measure_kl(self.policy) for query in queries),
            }
            samples = list(map(TaskSamples, zip(*rounds, strict=True), queries))
            metrics |= self.improve(samples, progress)
        with self.normalising(last, self.adaptation.discount):
            pass  # only to add it to the statistics
        if not (progress or last.done.any()):
            log.warning(
                "No episode ended, so no return is logged: each of MAML's batches starts new ones. "
                "Use batch_episodes, or a batch_size that holds a whole episode."
            )
        return pre_adaptation(ended_episodes(first)) | metrics

    def evaluate(self, evaluator: Evaluator) -> Metrics:
        def adapted(sampler: Sampler, tasks: tuple[Task, ...]) -> Actor:
            first = self.collect(sampler, self.policy.actor(), tasks)
            return adapted_actor(self.policy, self.adapt(sampler, tasks, first)[0])

        return evaluator.adapting(self.policy, adapted)

    def collect(
        self, sampler: Sampler, actor: Actor, tasks: tuple[Task, ...], *, scored: bool = False
    ) -> Batch:
        each, count = self.batch_size, len(tasks)
        steps, episodes = each.steps and each.steps * count, each.episodes and each.episodes * count
        size = replace(each, steps=steps, episodes=episodes, tasks=tasks, scored=scored)
        return sampler.collect(actor, size)

    def adapt(
        self, sampler: Sampler, tasks: tuple[Task, ...], batch: Batch
    ) -> tuple[Tensor, list[list[Samples]]]:
        """From the policy's own `batch`: each task's weights [B, P], and its samples by round."""
        weights = start = flatten(self.policy.trainable()).expand(len(tasks), -1)
        rounds: list[list[Samples]] = []
        while len(rounds) < self.adaptation.inner_steps:
            if rounds:
                batch = self.collect(sampler, adapted_actor(self.policy, weights), tasks)
            rounds.append(self.adaptation.estimate(batch, weights))
            steps = zip(weights, rounds[-1], strict=True)
            weights = torch.stack(
                [self.adaptation.step(w.clone(), s, differentiable=False) for w, s in steps]
            )
            if not (weights - start).abs().max() < _LONGEST_STEP:
                raise RunError("Adapting to a task diverged. Try a smaller algo.inner_lr.")
        return weights, rounds

    def meta_gradient(self, tasks: Sequence[TaskSamples]) -> Tensor:
        """[P]. One task's graph at a time, so that memory does not grow with their number."""
        start = flatten(self.policy.trainable()).requires_grad_()
        total = torch.zeros_like(start)
        for support, query in tasks:
            weights = self.adaptation.path(start, support, differentiable=True)[-1]
            objective = self.task_objective(self.adaptation.under(weights, query), query)
            total += torch.autograd.grad(objective, start)[0]
        return total / len(tasks)

    def objective_and_kl(self, tasks: Sequence[TaskSamples]) -> tuple[float, float]:
        """The objective, and how far the adapted policies are from those that played."""
        start, objectives, kls = flatten(self.policy.trainable()), [], []
        for support, query in tasks:
            weights = self.adaptation.path(start, support, differentiable=False)[-1]
            new = self.adaptation.under(weights, query)
            objectives.append(self.task_objective(new, query).item())
            kls.append(query.kl(new).item())
        return fmean(objectives), fmean(kls)

    def task_objective(self, new: Distribution, samples: Samples) -> Tensor:
        """J with the entropy bonus."""
        objective = self.objective(new, samples)
        if self.entropy_coeff:
            return objective + self.entropy_coeff * samples.mean(new.entropy())
        return objective


@dataclass(kw_only=True)
class MamlTRPO(TrustRegion, Maml):
    """The limit is on the KL of the adapted policies."""

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        return samples.surrogate(new)

    def improve(self, tasks: Sequence[TaskSamples], progress: float) -> Metrics:
        max_kl, chosen = self.max_kl_step, self.fisher_subsample(len(tasks), self.rng)
        fisher = self.fisher_product([tasks[i] for i in chosen])
        before = fmean(self.task_objective(query.old, query) for _, query in tasks)
        kl = 0.0

        def accept() -> bool:
            nonlocal kl
            objective, kl = self.objective_and_kl(tasks)
            return objective > before and kl <= max_kl

        metrics = self.constrained_step(
            self.policy, self.meta_gradient(tasks), fisher, max_kl, accept
        )
        if not (metrics["line_search_scale"] and self.max_backtracks):  # so `kl` is of no step
            kl = self.objective_and_kl(tasks)[1]
        return {"kl": kl} | metrics

    def fisher_product(self, tasks: Sequence[TaskSamples]) -> Product:
        """v -> F v, where F is that KL's Hessian in the weights before adaptation."""
        products = [self._task_product(*task) for task in tasks]
        return lambda v: torch.stack([product(v) for product in products]).mean(0)

    def _task_product(self, support: Sequence[Samples], query: Samples) -> Product:
        """F = D' G D, where G is the adapted policy's Fisher matrix and D = dw'/dw.

        Each step's factor of D is symmetric, so a backward pass serves to go forwards too. That
        spares the third derivatives that differentiating the KL twice would work out.
        """
        start = flatten(self.policy.trainable()).requires_grad_()
        path = self.adaptation.path(start, support, differentiable=True)
        kl = query.kl(self.adaptation.under(path[-1], query))
        (grad,) = torch.autograd.grad(kl, path[-1], create_graph=True)

        def product(v: Tensor) -> Tensor:
            for before, after in pairwise(path):
                (v,) = torch.autograd.grad(after, before, v, retain_graph=True)
            return torch.autograd.grad(grad, start, v, retain_graph=True)[0]

        return product


@dataclass(kw_only=True)
class MamlVPG(Maml):
    optimizer: MinibatchOptimizer = field(metadata={"saved_as": "descent"})

    def __post_init__(self) -> None:
        self.optimizer.attach(self.policy.trainable(), "algo")

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        return samples.weighted_log_prob(new)

    def improve(self, tasks: Sequence[TaskSamples], progress: float) -> Metrics:
        """A minibatch is made of whole tasks."""
        lr, norms = self.optimizer.schedule(progress), []
        steps = tasks[0].query.weight.numel()
        for index in self.optimizer.minibatches(len(tasks), steps, self.rng):
            gradient = self.meta_gradient([tasks[i] for i in index.tolist()])
            norms.append(float(self.optimizer.apply_gradient(-gradient)))
        return {"kl": self.objective_and_kl(tasks)[1], "grad_norm": fmean(norms), "lr": lr}


@dataclass(kw_only=True)
class MamlPPO(MamlVPG):
    clip_range: PositiveFloat

    def objective(self, new: Distribution, samples: Samples) -> Tensor:
        objective, _ = clipped_surrogate(samples.ratio(new), samples.advantage, self.clip_range)
        return samples.mean(objective)
