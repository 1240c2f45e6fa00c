"""Go-Explore's first phase: Ecoffet et al. (2019).

Choose a cell from the archive, return to it, explore from it at random, and archive whatever cells
that reaches. It trains no policy. Its result is the best trajectory, saved as a demonstration.
"""

import logging
import math
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from gymnasium.wrappers import TimeLimit
from pydantic import PositiveInt
from torch import Tensor, nn

from rlrun.algos.algorithm import Algorithm
from rlrun.data.demonstrations import save_demonstrations
from rlrun.envs.factory import EnvFactory
from rlrun.envs.info import Parcel
from rlrun.envs.suites.factories import Atari
from rlrun.envs.tasks.embedded import Embedded
from rlrun.envs.tasks.go_explore import CELL_REACHED, ArchiveEntry, Cells, Returning
from rlrun.envs.wrappers import SeededStart
from rlrun.errors import InputError
from rlrun.nets.distributions import held_rows
from rlrun.nets.policy import RandomActor
from rlrun.sampling.evaluation import EpisodePlan, Evaluator, Recording, evaluation_metrics
from rlrun.types import Array, AtLeastOne, Batch, BatchSize, Metrics, Sampler, State

log = logging.getLogger(__name__)

BEST_TRAJECTORY = "best_trajectory.npz"


@dataclass(kw_only=True)
class GoExplore(Algorithm):
    refuses_baseline = True

    env: EnvFactory
    cells: Cells
    explore_steps: PositiveInt
    action_repeat: AtLeastOne
    one_life: bool
    archive: "Archive" = field(init=False)

    def __post_init__(self) -> None:
        env, self._seed = self.env, int(self.rng.integers(2**31))
        if isinstance(env, Embedded) or env.has_tasks:
            raise InputError("Go-Explore needs an environment with one task, and no frozen policy.")
        self._returning = partial(
            Returning,
            seed=self._seed,
            actions=self.policy.spaces.action,
            cells=self.cells,
            keys=env.observation_keys,
            # The emulator's state has neither a sticky action nor what wrappers remember.
            emulated=isinstance(env, Atari) and not (env.frame_stickiness or env.wrappers),
            one_life=self.one_life,
        )
        with closing(self.sampled_env(env).make()) as explored:
            self.archive = Archive(explored.get_wrapper_attr("start"))
        self.best = Trajectory(self.policy.spaces.action.size)
        self._score = -math.inf  # of that trajectory
        self._written: Array | None = None

    def sampled_env(self, env: EnvFactory) -> EnvFactory:
        return replace(env, wrappers=[*env.wrappers, self._returning])

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        actor = StickyRandomActor(self.policy.spaces, repeat=self.action_repeat)
        each = self.batch_size.steps_each(sampler.n_envs)
        for taken in range(0, each, self.explore_steps):
            entries = self.archive.choose(self.rng, sampler.n_envs)
            steps = min(self.explore_steps, each - taken) * sampler.n_envs
            batch = sampler.collect(actor, BatchSize(steps, tasks=tuple(entries), scored=False))
            for i, entry in enumerate(entries):
                # An environment whose episode ends goes back to its cell, for the steps left.
                starts = np.flatnonzero(batch.step[:, i] == 0)
                for start, end in zip(starts, [*starts[1:], None], strict=True):
                    self._record(entry, batch, (slice(start, end), i))
        metrics: Metrics = {"cells": len(self.archive.entries)}
        if (score := self._score) > -math.inf:
            length = len(self.best.actions)
            metrics |= {"return_mean": score, "return_recent": score, "length_mean": length}
        return metrics

    def _record(self, origin: ArchiveEntry, batch: Batch, steps: tuple[slice, int]) -> None:
        """Learn from one exploration."""
        actions, past = np.concatenate([origin.actions, batch.action[steps]]), len(origin.actions)
        scores, met = (origin.score + batch.score[steps]).tolist(), {origin.cell}
        parcels = batch.info[CELL_REACHED][steps] if CELL_REACHED in batch.info else ()
        for t, parcel in enumerate(parcels):
            if isinstance(parcel, Parcel):
                cell, emulator = parcel.content
                self.archive.offer(ArchiveEntry(cell, scores[t], actions[: past + t + 1], emulator))
                met.add(cell)
        for cell in met:
            self.archive.seen[cell] += 1
        # Where every step costs, a trajectory that could end anywhere would stop short.
        for t in np.flatnonzero(batch.done[steps] | (batch.reward[steps] > 0)).tolist():
            if (scores[t], -(past + t + 1)) > (self._score, -len(self.best.actions)):
                self._score, self.best.actions = scores[t], actions[: past + t + 1]

    def evaluate(self, evaluator: Evaluator) -> Metrics:
        """Play the best trajectory from the start, with no help from the archive."""
        if not len(actions := self.best.actions):
            return {}
        start = partial(SeededStart, seed=self._seed)
        end = partial(TimeLimit, max_episode_steps=len(actions))
        env = replace(evaluator.env, wrappers=[*evaluator.env.wrappers, start, end], carried=[])
        plan = EpisodePlan(env, _OpenLoopActor(actions), self._seed, [1], stochastic=False)
        episodes = evaluator.play(plan, self.policy.spaces, [self._seed])
        return evaluation_metrics(episodes) | {"episodes": 1}

    def write_results(self, folder: Path) -> None:
        if not len(self.best.actions) or self._written is self.best.actions:
            return
        played = Recording()
        once = Evaluator(
            env=self.env, seed=0, n_envs=1, episodes=1, stochastic=False, recording=played
        )
        if not np.isclose(score := self.evaluate(once)["return_mean"], self._score):
            log.warning("The best trajectory scored %g, but it replays to %g.", self._score, score)
        path = folder / BEST_TRAJECTORY
        save_demonstrations(path, played.batch(), self.policy.spaces, played.seeds)
        self._written = self.best.actions

    def networks(self) -> dict[str, nn.Module]:
        return super().networks() | {"trajectory": self.best}

    def state_dict(self) -> State:
        return super().state_dict() | {"score": self._score}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._score = state["score"]

    def check(self) -> None:
        if self.policy.has_deterministic_action:
            raise InputError(
                "Go-Explore trains no policy. Use policy=random, and clone its trajectory with "
                "algo=bc afterwards."
            )
        if self.batch_size.steps is None:
            raise InputError("Go-Explore counts steps. Use batch_size, in place of batch_episodes.")


class Trajectory(nn.Module):
    """Actions [N, A]. It stands among the networks, as it is what evaluation needs."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.actions: Array = np.zeros((0, size), np.float32)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.actions)

    def set_extra_state(self, state: Tensor) -> None:
        self.actions = state.numpy()


@dataclass(frozen=True)
class StickyRandomActor(RandomActor):
    """Keeps each random action for `repeat` steps on average, and so travels further."""

    repeat: float = 1.0

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        rows = held_rows(rng, steps, self.repeat)
        return super().draw_noise(rng, steps)[rows]


@dataclass(frozen=True)
class _OpenLoopActor:
    """Takes `actions` in order. Its state counts the steps."""

    actions: Array
    state_size: int = 1

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return np.zeros((steps, 0))

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        return self.actions[state[:, 0].astype(int)], state + 1


class Archive:
    """The cells that have been reached, each with the best way there."""

    def __init__(self, start: ArchiveEntry) -> None:
        self.entries = {start.cell: start}
        self.seen = {start.cell: 0}  # explorations that have met each, since its entry was found

    def choose(self, rng: np.random.Generator, count: int) -> list[ArchiveEntry]:
        """Cells that are seldom seen lie at the edge of what is known."""
        weight, entries = (1.0 + np.array([*self.seen.values()])) ** -0.5, [*self.entries.values()]
        return [entries[i] for i in rng.choice(len(entries), count, p=weight / weight.sum())]

    def offer(self, entry: ArchiveEntry) -> None:
        """Keep it if its cell is new, or it scores more, or as much in fewer steps."""
        old = self.entries.get(entry.cell)
        if old is None or (entry.score, -len(entry.actions)) > (old.score, -len(old.actions)):
            self.entries[entry.cell], self.seen[entry.cell] = entry, 0

    def state_dict(self) -> State:
        """In a few long arrays, which save far faster than many short ones."""
        cells, scores, actions, emulators = zip(*self.entries.values(), strict=True)
        return {
            "cells": np.array(cells),
            "scores": np.array(scores),
            "seen": np.array([*self.seen.values()]),
            "actions": (np.concatenate(actions), np.cumsum([*map(len, actions)])),
            "emulators": (np.concatenate(emulators), np.cumsum([*map(len, emulators)])),
        }

    def load_state_dict(self, state: State) -> None:
        actions, emulators = (
            np.split(joined.copy(), ends[:-1])
            for joined, ends in (state["actions"], state["emulators"])
        )
        cells = state["cells"].tolist()
        entries = map(ArchiveEntry, cells, state["scores"].tolist(), actions, emulators)
        self.entries = dict(zip(cells, entries, strict=True))
        self.seen = dict(zip(cells, state["seen"].tolist(), strict=True))
