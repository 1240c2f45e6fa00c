"""The one loop that lets an actor act in environments. Every sampler carries it."""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rlrun.envs.normalizing import raw_rewards
from rlrun.envs.spaces import Spaces
from rlrun.envs.vector import Simulator, StepResult, VecEnv
from rlrun.errors import RunError
from rlrun.sampling.drivers import Separately, Tasks, Together
from rlrun.types import Actor, Array, Batch, BatchSize, State

log = logging.getLogger(__name__)

LONGEST_EPISODE = 100_000  # steps; collecting whole episodes cuts one here, so that it ends
_CHUNK = 128  # steps at a time, when nobody knows how many the episodes will take
# The collector's arrays, with a row for each environment. These are checkpoint keys.
_SAVED = ("running", "steps", "step", "score", "success", "observation", "state")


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

    `n_envs` is how many the run has in all: they share each batch, and a family's tasks take turns
    over them.
    """

    def __init__(
        self,
        envs: VecEnv | Simulator,
        *,
        seed: int,
        first: int = 0,
        n_envs: int | None = None,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.envs, self._on_step = envs, on_step
        size, self.n_envs = envs.size, n_envs or envs.size
        self._own = slice(first, first + size)
        self._driver = (
            Together(envs, seed, first)
            if isinstance(envs, Simulator)
            else Separately(envs, seed, first, self.n_envs)
        )
        self._progress: float | None = None  # the last that the environments were told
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
        if size.progress is not None and size.progress != self._progress:
            self.envs.set_progress(size.progress)
            self._progress = size.progress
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
        noise = self._driver.noise(actor, count, active)
        moving = self._begin_episodes(active, tasks)
        with self.envs.stepping():
            for t in range(count):
                own = noise[t] if stochastic else None
                done = self._step_envs(actor, own, moving, buffer, must_end=active is not None)
                self._on_step()
                if moving is not active or np.count_nonzero(done):
                    self._running &= ~done
                    if remaining is not None:
                        remaining -= done
                        if not (active := remaining > 0).any():
                            break
                    moving = self._begin_episodes(active, tasks)
        batch = buffer.batch()
        self._mark_success(batch)
        return batch

    def _mark_success(self, batch: Batch) -> None:
        """After the rollout, so that environments that report none pay nothing at each step."""
        if "success" in batch.info or np.count_nonzero(self._success == self._success):
            for t, now in enumerate(batch.info.get("success", batch.success)):
                earlier = np.where(batch.step[t] == 0, np.nan, self._success)
                batch.success[t] = self._success = np.fmax(earlier, now)

    def _step_envs(
        self,
        actor: Actor,
        noise: Array | None,
        active: Array | None,
        buffer: RolloutBuffer,
        *,
        must_end: bool,
    ) -> Array:
        """One step of the active environments. Returns where episodes ended."""
        action, state = actor.act(self._observation, self._state, noise)
        self._require_finite("The policy's action", action, stepped=False)
        result = self.envs.step(action, active)
        codec = self.envs.spaces.observation
        codec.remember(action, result.observation)
        reward = raw_rewards(result.reward, result.info)
        if active is not None:
            result, reward = self._mask_idle(result, active), np.where(active, reward, 0.0)
            if must_end:
                result = self._cut_endless(result, active)
        if not codec.in_trials or np.isfinite(result.reward).all():  # which it would then hold
            floats = codec.floats(result.observation)
            self._require_finite("The environment's observation", floats, stepped=True)
        self._require_finite("The environment's reward", result.reward, stepped=True)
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
        """Leave idle environments as they were."""
        result.observation[~active] = self._observation[~active]
        return result._replace(
            reward=np.where(active, result.reward, 0.0),
            terminated=result.terminated & active,
            truncated=result.truncated & active,
        )

    def _cut_endless(self, result: StepResult, active: Array) -> StepResult:
        endless = active & (self._step + 1 >= LONGEST_EPISODE) & ~result.truncated
        if endless.any():
            log.warning(
                "An episode was cut at %s steps. Set env.max_episode_length to choose the limit.",
                f"{LONGEST_EPISODE:,}",
            )
        return result._replace(truncated=result.truncated | endless)

    def _begin_episodes(self, active: Array | None, tasks: Tasks) -> Array | None:
        """Returns which environments take the next step: `active`, unless some are resetting."""
        if active is not None and not self._driver.can_pause:
            self._running &= active
        waiting = ~self._running if active is None else ~self._running & active
        if not np.count_nonzero(waiting):
            return active
        begun = self._driver.begin(waiting, tasks, self._observation)
        begun = begun if active is None else begun & active
        self._running |= begun
        self._step[begun], self._score[begun], self._state[begun] = 0, 0.0, 0.0
        floats = self.envs.spaces.observation.floats(self._observation)
        self._require_finite("The environment's observation from reset", floats, stepped=False)
        return self._running.copy() if np.count_nonzero(waiting & ~begun) else active

    def _require_finite(self, source: str, values: Array, *, stepped: bool) -> None:
        """Of values [B, ...]. It runs at every step, and counting is far quicker than `all`."""
        if np.count_nonzero(np.isfinite(values)) != values.size:
            i = int(np.nonzero(~np.isfinite(values))[0][0])
            place = self._driver.place(i, self._steps[i], stepped=stepped)
            raise RunError(
                f"{source} is NaN or infinite at {place} (step {self._step[i] + 1} of its episode)."
            )

    def _arrays(self) -> dict[str, Array]:
        return {name: getattr(self, f"_{name}") for name in _SAVED}

    def snapshots(self) -> list[State]:
        return self._driver.save(self._arrays())

    def restore(self, snapshots: Sequence[State], *, replay: bool = True) -> list[str]:
        """Go on from `snapshots`. Returns what the user should be warned of."""
        width = max(saved["state"].shape[-1] for saved in snapshots)  # 0 if no actor has yet acted
        self._state = np.zeros((self.envs.size, width), np.float32)
        return self._driver.restore(snapshots, self._arrays(), replay=replay)
