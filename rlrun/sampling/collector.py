"""The one loop that lets an actor act in environments. Every sampler carries it."""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rlrun.envs.spaces import Spaces
from rlrun.envs.vector import StepResult, VecEnv
from rlrun.envs.wrappers import raw_rewards
from rlrun.errors import NotRestored, RunError
from rlrun.maths.seeds import Stream, derive_rng, derive_seed
from rlrun.types import Actor, Array, Batch, BatchSize, State, Task

log = logging.getLogger(__name__)

LONGEST_EPISODE = 100_000  # steps; collecting whole episodes cuts one here, so that it ends
_CHUNK = 128  # steps at a time, when nobody knows how many the episodes will take
# Of a collector's arrays, those with one number for each environment. These are checkpoint keys.
_SAVED_SCALARS = ("episode", "running", "steps", "step", "score", "success")

Tasks = Sequence[Task] | None  # one for each of a collector's environments, or else they draw them


class RolloutBuffer:
    """Preallocated arrays that a rollout fills, step by step."""

    def __init__(self, spaces: Spaces, steps: int, size: int, state_size: int) -> None:
        shape = (steps, size)
        self._t = 0
        self._info: dict[str, Array] = {}
        self._batch = Batch(
            observation=spaces.observation.empty(*shape),
            action=np.zeros((*shape, spaces.action.size), np.float32),
            reward=np.zeros(shape),
            next_observation=spaces.observation.empty(*shape),
            terminated=np.zeros(shape, bool),
            truncated=np.zeros(shape, bool),
            step=np.zeros(shape, np.int64),
            valid=np.ones(shape, bool),
            state=np.zeros((*shape, state_size), np.float32),
            next_state=np.zeros((*shape, state_size), np.float32),
            score=np.zeros(shape),
            success=np.full(shape, np.nan),
            info=self._info,
        )

    def record(
        self,
        observation: Array,
        state: Array,
        step: Array,
        action: Array,
        next_state: Array,
        result: StepResult,
        score: Array,
    ) -> None:
        batch, t = self._batch, self._t
        batch.observation[t], batch.step[t], batch.action[t] = observation, step, action
        batch.next_observation[t], batch.reward[t] = result.observation, result.reward
        batch.terminated[t], batch.truncated[t] = result.terminated, result.truncated
        batch.score[t] = score
        if state.size:
            batch.state[t], batch.next_state[t] = state, next_state
        for key, values in result.info.items():
            if key not in self._info:
                kind = object if values.dtype == object else float
                self._info[key] = np.full(batch.reward.shape, np.nan, kind)
            self._info[key][t] = values
        self._t += 1

    def mark_valid(self, active: Array) -> None:
        """Say which environments took the step just recorded."""
        self._batch.valid[self._t - 1] = active

    def batch(self) -> Batch:
        return self._batch if self._t == len(self._batch.valid) else self._batch[: self._t]


class Collector:
    """Drives `envs`, which are the run's environments number `first`, `first + 1`, ...

    An environment's episodes and action noise depend only on `seed` and that number. `n_envs` is
    how many the run has in all: they share each batch, and a family's tasks take turns over them.
    """

    def __init__(
        self,
        envs: VecEnv,
        *,
        seed: int,
        first: int = 0,
        n_envs: int | None = None,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.envs, self._seed, self._first, self._on_step = envs, seed, first, on_step
        size, self.n_envs = envs.size, n_envs or envs.size
        self._own = slice(first, first + size)
        self._rngs = [derive_rng(seed, Stream.ACTION_NOISE, first + i) for i in range(size)]
        self._episode = np.full(size, -1)  # counts up from 0 with each reset
        self._running = np.zeros(size, bool)  # in an episode, and not waiting for a reset
        self._steps = np.zeros(size, np.int64)  # since the run began
        self._step = np.zeros(size, np.int64)  # since the episode began
        self._score = np.zeros(size)
        self._success = np.full(size, np.nan)
        self._observation = envs.spaces.observation.empty(size)
        self._state = np.zeros((size, 0), np.float32)

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        """These environments' part of a batch that all `n_envs` collect together."""
        assert size.tasks is None or len(size.tasks) == self.n_envs, "one task for each environment"
        tasks = None if size.tasks is None else size.tasks[self._own]
        if size.episodes is None:
            return self.steps(actor, size.steps_each(self.n_envs), tasks)
        quota = size.episodes_each(self.n_envs)[self._own]
        if pieces := list(self.episodes(actor, quota, tasks=tasks)):
            return Batch.join(pieces, axis=0)
        return RolloutBuffer(self.envs.spaces, 0, self.envs.size, actor.state_size).batch()

    def steps(self, actor: Actor, count: int, tasks: Tasks = None) -> Batch:
        """`count` steps of every environment.

        Episodes go on from one call to the next, but neither into nor out of a call with `tasks`.
        """
        if tasks is None:
            return self._rollout(actor, count, None, None, stochastic=True)
        self._running[:] = False
        batch = self._rollout(actor, count, None, tasks, stochastic=True)
        self._running[:] = False
        return batch

    def episodes(
        self, actor: Actor, quota: Sequence[int], *, stochastic: bool = True, tasks: Tasks = None
    ) -> Iterator[Batch]:
        """`quota[i]` whole episodes of environment i, as consecutive pieces of one batch.

        Setting the shares in advance means that short episodes are not favoured.
        """
        self._running &= (self._step == 0) & (tasks is None)
        remaining = np.array(quota)
        while remaining.any():
            yield self._rollout(actor, _CHUNK, remaining, tasks, stochastic)

    def _rollout(
        self, actor: Actor, count: int, remaining: Array | None, tasks: Tasks, stochastic: bool
    ) -> Batch:
        if hasattr(actor, "for_envs"):
            actor = actor.for_envs(self._own)
        if self._state.shape[1] != actor.state_size:
            self._state = np.zeros((self.envs.size, actor.state_size), np.float32)
        buffer = RolloutBuffer(self.envs.spaces, count, self.envs.size, actor.state_size)
        active = None if remaining is None else remaining > 0
        noise = self._draw_noise(actor, count, active)
        self._begin_episodes(active, tasks)
        with self.envs.stepping():
            for t in range(count):
                done = self._step_envs(actor, noise[t] if stochastic else None, active, buffer)
                self._on_step()
                if np.count_nonzero(done):
                    self._running &= ~done
                    if remaining is not None:
                        remaining -= done
                        if not (active := remaining > 0).any():
                            break
                    self._begin_episodes(active, tasks)
        batch = buffer.batch()
        self._mark_success(batch)
        return batch

    def _mark_success(self, batch: Batch) -> None:
        """After the rollout, so that environments that report none pay nothing at each step."""
        if "success" in batch.info or np.count_nonzero(self._success == self._success):
            for t, now in enumerate(batch.info.get("success", batch.success)):
                earlier = np.where(batch.step[t] == 0, np.nan, self._success)
                batch.success[t] = self._success = np.fmax(earlier, now)

    def _draw_noise(self, actor: Actor, count: int, active: Array | None) -> Array:
        """[T, B, N]. An idle environment's generator rests, however long its neighbours go on."""
        rngs = self._rngs
        if active is not None:
            unused = np.random.default_rng(0)
            rngs = [rng if moves else unused for rng, moves in zip(rngs, active, strict=True)]
        return np.array([actor.draw_noise(rng, count) for rng in rngs]).swapaxes(0, 1)

    def _step_envs(
        self, actor: Actor, noise: Array | None, active: Array | None, buffer: RolloutBuffer
    ) -> Array:
        """One step of the active environments. Returns where episodes ended."""
        action, state = actor.act(self._observation, self._state, noise)
        self._require_finite("The policy's action", action)
        result = self.envs.step(action, active)
        codec = self.envs.spaces.observation
        codec.remember(action, result.observation)
        floats = codec.floats(result.observation)[:, : codec.feedback.start]  # without the reward
        self._require_finite("The environment's observation", floats)
        self._require_finite("The environment's reward", result.reward)
        reward = raw_rewards(result.reward, result.info)
        if active is not None:
            result, reward = self._mask_idle(result, active), np.where(active, reward, 0.0)
        self._score += reward
        buffer.record(
            self._observation, self._state, self._step, action, state, result, self._score
        )
        if active is not None:
            buffer.mark_valid(active)
        self._observation, self._state = result.observation, state
        self._step += 1 if active is None else active
        self._steps += 1 if active is None else active
        return result.terminated | result.truncated

    def _mask_idle(self, result: StepResult, active: Array) -> StepResult:
        """Leave idle environments as they were, and end an episode that would never end."""
        endless = active & (self._step + 1 >= LONGEST_EPISODE) & ~result.truncated
        if endless.any():
            log.warning(
                "An episode was cut at %s steps. Set env.max_episode_length to choose the limit.",
                f"{LONGEST_EPISODE:,}",
            )
        return StepResult(
            np.where(active[:, None], result.observation, self._observation),
            np.where(active, result.reward, 0.0),
            result.terminated & active,
            (result.truncated & active) | endless,
            result.info,
        )

    def _begin_episodes(self, active: Array | None, tasks: Tasks) -> None:
        waiting = ~self._running if active is None else ~self._running & active
        if not np.count_nonzero(waiting):
            return
        for i in np.flatnonzero(waiting).tolist():
            self._episode[i] += 1
            number, episode = self._first + i, int(self._episode[i])
            seed = derive_seed(self._seed, Stream.EPISODE, number, episode)
            turn = episode * self.n_envs + number
            task = self.envs.draw_task(seed, turn) if tasks is None else tasks[i]
            self._observation[i] = self.envs.reset(i, seed, task)
            self._running[i], self._step[i], self._score[i], self._state[i] = True, 0, 0.0, 0.0
        floats = self.envs.spaces.observation.floats(self._observation)
        self._require_finite("The environment's observation from reset", floats)

    def _require_finite(self, source: str, values: Array) -> None:
        """Of values [B, ...]. It runs at every step, and counting is far quicker than `all`."""
        if np.count_nonzero(np.isfinite(values)) != values.size:
            i = np.nonzero(~np.isfinite(values))[0][0]
            raise RunError(
                f"{source} is NaN or infinite at step {self._steps[i] + 1} of environment "
                f"{self._first + i} (step {self._step[i] + 1} of its episode)."
            )

    def snapshots(self) -> list[State]:
        """One state for each environment, so that another collector can take over any of them."""
        return [
            {
                "rng": self._rngs[i].bit_generator.state,
                **{name: getattr(self, f"_{name}")[i].item() for name in _SAVED_SCALARS},
                "observation": self._observation[i].copy(),
                "state": self._state[i].copy(),
                "env": self.envs.snapshot(i) if self._episode[i] >= 0 else None,
            }
            for i in range(self.envs.size)
        ]

    def restore(self, snapshots: Sequence[State], *, replay: bool = True) -> list[str]:
        """Go on from `snapshots`. Returns what the user should be warned of."""
        width = max(len(saved["state"]) for saved in snapshots)  # 0 where no actor has yet acted
        self._state = np.zeros((self.envs.size, width), np.float32)
        warnings = []
        for i, saved in enumerate(snapshots):
            self._rngs[i].bit_generator.state = saved["rng"]
            for name in (*_SAVED_SCALARS, "observation"):
                getattr(self, f"_{name}")[i] = saved[name]
            self._state[i, : len(saved["state"])] = saved["state"]
            if saved["env"] is None:
                continue
            try:
                if doubt := self.envs.restore(i, saved["env"], in_episode=replay):
                    warnings.append(f"The environment may not resume exactly: {doubt}.")
            except NotRestored as reason:
                self._running[i] = False
                warnings.append(
                    f"The environment cannot resume exactly: {reason}. Starting fresh episodes, "
                    "and keeping everything else."
                )
        return list(dict.fromkeys(warnings))
