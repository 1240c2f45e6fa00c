"""What the collector does differently for separate environments and for a simulator's copies.

A driver draws the action noise, begins episodes, and saves the environments along with the
collector's own arrays, which have one row for each of them.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from rlrun.envs.vector import Simulator, VecEnv
from rlrun.errors import NotRestored
from rlrun.maths.seeds import Stream, derive_rng, derive_seed
from rlrun.types import Actor, Array, State, Task

Tasks = Sequence[Task] | None  # one for each of a collector's environments, or else they draw them
Arrays = Mapping[str, Array]  # their names are checkpoint keys


class Separately:
    """An environment's episodes and noise depend only on `seed` and its number in the run."""

    can_pause = True

    def __init__(self, envs: VecEnv, seed: int, first: int, n_envs: int) -> None:
        self._envs, self._seed, self._first, self._n_envs = envs, seed, first, n_envs
        self._rngs = [derive_rng(seed, Stream.ACTION_NOISE, first + i) for i in range(envs.size)]
        self._episode = np.full(envs.size, -1)  # counts up from 0 with each reset

    def noise(self, actor: Actor, count: int, active: Array | None) -> Array:
        """[T, B, N]. An idle environment's generator rests, however long its neighbours go on."""
        rngs = self._rngs
        if active is not None:
            unused = np.random.default_rng(0)
            rngs = [rng if moves else unused for rng, moves in zip(rngs, active, strict=True)]
        return np.array([actor.draw_noise(rng, count) for rng in rngs]).swapaxes(0, 1)

    def begin(self, waiting: Array, tasks: Tasks, rows: Array) -> Array:
        """Returns where [B] episodes have begun, and writes their observations into `rows`."""
        for i in np.flatnonzero(waiting).tolist():
            self._episode[i] += 1
            number, episode = self._first + i, int(self._episode[i])
            seed = derive_seed(self._seed, Stream.EPISODE, number, episode)
            turn = episode * self._n_envs + number
            task = self._envs.draw_task(seed, turn) if tasks is None else tasks[i]
            rows[i] = self._envs.reset(i, seed, task)
        return waiting

    def place(self, index: int, steps: int, *, stepped: bool) -> str:
        """For a message. The environment had finished `steps` steps, before any just `stepped`."""
        return f"step {steps + 1} of environment {self._first + index}"

    def save(self, arrays: Arrays) -> list[State]:
        """One state for each environment, so that another collector can take over any of them."""
        arrays = {"episode": self._episode, **arrays}
        return [
            {
                "rng": rng.bit_generator.state,
                **{name: x[i].copy() if x.ndim > 1 else x[i].item() for name, x in arrays.items()},
                "env": self._envs.snapshot(i) if self._episode[i] >= 0 else None,
            }
            for i, rng in enumerate(self._rngs)
        ]

    def restore(self, snapshots: Sequence[State], arrays: Arrays, *, replay: bool) -> list[str]:
        """Returns what the user should be warned of."""
        warnings = []
        for i, saved in enumerate(snapshots):
            self._rngs[i].bit_generator.state, self._episode[i] = saved["rng"], saved["episode"]
            for name, array in arrays.items():
                if np.size(saved[name]):  # a recurrent state is empty until an actor has acted
                    array[i] = saved[name]
            if saved["env"] is None:
                continue
            try:
                if doubt := self._envs.restore(i, saved["env"], in_episode=replay):
                    warnings.append(f"The environment may not resume exactly: {doubt}.")
            except NotRestored as reason:
                arrays["running"][i] = False
                warnings.append(_starting_afresh(reason))
        return list(dict.fromkeys(warnings))


class Together:
    """All the copies share one generator and one seed, so no work is done for each in turn."""

    can_pause = False

    def __init__(self, simulator: Simulator, seed: int, first: int) -> None:
        self._simulator, self._seed, self._first = simulator, seed, first
        self._rng, self._restarts = derive_rng(seed, Stream.ACTION_NOISE, first), 0

    def noise(self, actor: Actor, count: int, active: Array | None) -> Array:
        """[T, B, N]. Each copy takes consecutive rows, since an actor may hold its noise."""
        noise = actor.draw_noise(self._rng, count * self._simulator.size)
        return noise.reshape(self._simulator.size, count, noise.shape[1]).swapaxes(0, 1)

    def begin(self, waiting: Array, tasks: Tasks, rows: Array) -> Array:
        """A copy may take a step to reset. One in mid-episode begins again only with all others."""
        now, soon = self._simulator.beginnings()
        if np.count_nonzero(waiting & ~now & ~soon):
            seed = derive_seed(self._seed, Stream.EPISODE, self._first, self._restarts)
            self._simulator.restart(seed)
            self._restarts += 1
            now = waiting = np.ones_like(waiting)
        if (begun := np.flatnonzero(waiting & now)).size:
            rows[begun] = self._simulator.observe(begun)
        return waiting & now

    def place(self, index: int, steps: int, *, stepped: bool) -> str:
        return f"step {self._simulator.steps + (not stepped)} of copy {index}"

    def save(self, arrays: Arrays) -> list[State]:
        own = {"rng": self._rng.bit_generator.state, "restarts": self._restarts}
        env = self._simulator.state_dict() if self._restarts else None
        return [own | {name: array.copy() for name, array in arrays.items()} | {"env": env}]

    def restore(self, snapshots: Sequence[State], arrays: Arrays, *, replay: bool) -> list[str]:
        (saved,) = snapshots
        self._rng.bit_generator.state, self._restarts = saved["rng"], saved["restarts"]
        for name, array in arrays.items():
            array[:] = saved[name]
        try:
            if saved["env"] is not None:
                self._simulator.restore(saved["env"], in_episode=replay)
        except NotRestored as reason:
            arrays["running"][:] = False
            return [_starting_afresh(reason)]
        return []


def _starting_afresh(reason: NotRestored) -> str:
    return (
        f"The environment cannot resume exactly: {reason}. Starting fresh episodes, and keeping "
        "everything else."
    )
