"""`rlrun.MujocoTask`: many copies of one MuJoCo model, stepped on threads."""

import inspect
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlrun.envs.mujoco.tuning import profiler_off, spinning_cores
from rlrun.errors import InputError, RunError
from rlrun.system import busy_cores
from rlrun.types import Array, State

Info = dict[str, Any]
Outcome = tuple[Array, Array, Info]  # reward [B], terminated [B], info

_UNSTABLE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{x}")) for x in ("QPOS", "QVEL", "QACC")]


def mujoco_version() -> tuple[int, ...]:
    """Major and minor."""
    return tuple(map(int, mujoco.__version__.split(".")[:2]))


def mujoco_has_batch() -> bool:
    """By its version, since an old MuJoCo also finds the modules of a newer one on the path."""
    return mujoco_version() >= (3, 17)


class MujocoTask(VectorEnv):
    """A subclass supplies `observe` and `reward`, and usually `reset_model` and `terminated`.

    Those read and write `sim`, a `mujoco.batch.Batch`, whose fields have a row for each copy.
    `xml` is a file, which is looked for beside the subclass's own first, or a model.
    """

    # What is computed again after a step, so that positions and velocities are not a substep old.
    stage: ClassVar[int] = int(mujoco.mjtStage.mjSTAGE_VEL)
    persistent: ClassVar[bool] = False  # whether each copy keeps a whole MjData

    def __init__(
        self,
        xml: str | os.PathLike[str] | mujoco.MjModel,
        num_envs: int,
        *,
        frame_skip: int = 1,
        max_episode_steps: int | None = None,
        threads: int | None = None,
    ) -> None:
        if not mujoco_has_batch():
            raise InputError(f"A MujocoTask needs MuJoCo 3.17 or later, not {mujoco.__version__}.")
        self.model = xml if isinstance(xml, mujoco.MjModel) else self._load(Path(xml))
        self.num_envs, self.frame_skip = num_envs, frame_skip
        self.max_episode_steps, self._threads = max_episode_steps, threads or busy_cores()
        self.steps = np.zeros(num_envs, np.int64)  # of each copy's episode
        self.moving: Array | None = None  # [B]: the copies that `step` moves, if not all
        self._ended = np.zeros(num_envs, bool)  # and so reset by the next step
        self.render_mode = "rgb_array"
        # In this mode each step calls `observe` once, so that may keep a history or a filter.
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": ["rgb_array"]}
        self.metadata["render_fps"] = 1 / self.dt

    @cached_property
    def sim(self) -> Any:
        """It copies `model` when it is first used."""
        from rlrun.envs.mujoco.simulations import Simulations

        threads = min(self.num_envs, self._threads)
        return Simulations(self.model, self.num_envs, threads, self.persistent)

    @property
    def dt(self) -> float:
        return self.model.opt.timestep * self.frame_skip

    def _load(self, xml: Path) -> mujoco.MjModel:
        methods = (x for kind in type(self).__mro__ for x in vars(kind).values())
        files = (Path(x.__code__.co_filename) for x in methods if inspect.isfunction(x))
        folders = [*(file.parent for file in files if file != Path(__file__)), Path.cwd()]
        if not (found := [folder / xml for folder in folders if (folder / xml).is_file()]):
            raise InputError(f"There is no file {xml} in {folders[0]}, or in {folders[-1]}.")
        try:
            return mujoco.MjModel.from_xml_path(str(found[0]))
        except ValueError as error:
            raise InputError(f"MuJoCo cannot load {found[0]}: {str(error).strip()}") from None

    def reset_model(self, ids: Array, rng: np.random.Generator) -> None:
        """Set the state and any model parameters of the copies `ids`, from the XML's pose."""

    def act(self, action: Array) -> None:
        """Apply actions [B, A], before the physics."""
        self.sim.ctrl[:] = action

    def observe(self) -> Any:
        """An array [B, ...], or a dictionary of them."""
        raise NotImplementedError(f"{type(self).__name__} needs observe(self).")

    def reward(self, action: Array) -> Array | Mapping[str, Array]:
        """[B], or a dictionary of parts to add up, which are also logged."""
        raise NotImplementedError(f"{type(self).__name__} needs reward(self, action).")

    def terminated(self) -> Array:
        """[B]: where an episode has ended for good."""
        return np.zeros(self.num_envs, bool)

    def info(self) -> Info:
        """Further numbers [B] to log."""
        return {}

    def outcome(self, action: Array) -> Outcome:
        """The last three in one, after the physics."""
        reward, info = self.reward(action), self.info()
        if isinstance(reward, Mapping):
            parts = {name: self._one_each(x, f"reward {name}") for name, x in reward.items()}
            info, reward = info | {"reward": parts}, sum(parts.values(), np.zeros(self.num_envs))
        return reward, self.terminated(), info

    @cached_property
    def single_action_space(self) -> gym.Space[Any]:  # type: ignore[override]
        """The actuators' ranges, unless the subclass sets another."""
        limited = self.model.actuator_ctrllimited[:, None] != 0
        low, high = np.where(limited, self.model.actuator_ctrlrange, [-np.inf, np.inf]).T
        return gym.spaces.Box(low.astype(np.float32), high.astype(np.float32))

    @cached_property
    def single_observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        """Of what `observe` gives, unless the subclass sets another."""
        with np.errstate(all="ignore"):  # no copy need have been reset yet
            return _space_of(self.observe())

    @cached_property
    def action_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    @cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    def begin(self, ids: Array, rng: np.random.Generator) -> None:
        """Start an episode in the copies `ids`."""
        self.sim.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self.steps[ids] = 0
        self.reset_model(ids, rng)
        if self.sim.randomized:
            self.sim.set_const(ids)
        self.sim.forward(ids)

    def advance(self, action: Array, moving: Array | None) -> tuple[Array, Array, Array, Info]:
        """One step of the `moving` [B] copies: their reward, terminated, truncated and info."""
        self.act(action)
        self.sim.step(moving, self.frame_skip, self.stage)
        self.steps += 1 if moving is None else moving
        reward, terminated, info = self.outcome(action)
        return reward, terminated, self.steps >= (self.max_episode_steps or np.inf), info

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        ids = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        self.begin(ids, self.np_random)
        self._ended[ids] = False
        self.sim.require_unchanged_model()
        return self.observe(), {}

    def step(self, actions: Any) -> Any:
        """MuJoCo puts a simulation that blows up back at its first pose, which ends the episode."""
        moving = ~self._ended if self.moving is None else ~self._ended & self.moving
        reward, terminated, truncated, info = self.advance(actions, moving)
        unstable = self.sim.warning[:, _UNSTABLE, 1].any(axis=1) & moving
        if np.count_nonzero(unstable):
            info = info | {"unstable": unstable, "_unstable": unstable}
            if isinstance(parts := info.get("reward"), Mapping):
                info["reward"] = {name: np.where(unstable, 0.0, x) for name, x in parts.items()}
        reward = np.where(moving & ~unstable, self._one_each(reward, "reward"), 0.0)
        terminated = np.logical_or(self._one_each(terminated, "terminated"), unstable) & moving
        if np.count_nonzero(self._ended):
            self.begin(np.flatnonzero(self._ended), self.np_random)
        self._ended = terminated | (truncated & moving)
        return self.observe(), reward, terminated, truncated & moving, info

    def _one_each(self, values: Any, what: str) -> Array:
        if np.shape(values) not in ((), (self.num_envs,), (self.num_envs, 1)):
            raise RunError(
                f"The task's {what} has shape {np.shape(values)}, and must have one value for each "
                f"of the {self.num_envs} copies."
            )
        return np.broadcast_to(np.ravel(values), self.num_envs)

    @contextmanager
    def keeping_threads_ready(self) -> Iterator[None]:
        """A context to hold over many steps in quick succession."""
        with spinning_cores(self.sim.nthread), profiler_off():
            yield

    @cached_property
    def mujoco_renderer(self) -> Any:
        from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer

        model = self.sim.get_model(0)
        camera = model.camera(0).name if model.ncam else None
        return MujocoRenderer(model, mujoco.MjData(model), None, 480, 480, camera_name=camera)

    def render(self) -> tuple[Array]:
        """The first copy alone, through the model's first camera if it has one."""
        renderer = self.mujoco_renderer
        model, data = renderer.model, renderer.data
        for name in self.sim.randomized:
            if not name.startswith("opt."):
                getattr(model, name)[...] = self.sim.expanded(name)[0]
        mujoco.mj_setState(model, data, self.sim.state[0], mujoco.mjtState.mjSTATE_INTEGRATION)
        mujoco.mj_forward(model, data)
        return (renderer.render("rgb_array"),)

    def state_dict(self) -> State:
        """The physics. rlrun saves a subclass's own attributes by itself."""
        self.sim.require_unchanged_model()
        return self.sim.state_dict()

    def load_state_dict(self, state: State) -> None:
        self.sim.load_state_dict(state)

    def close_extras(self, **kwargs: Any) -> None:
        if renderer := vars(self).pop("mujoco_renderer", None):
            renderer.close()


def _space_of(observation: Any) -> gym.Space[Any]:
    if isinstance(observation, Mapping):
        return gym.spaces.Dict({key: _space_of(part) for key, part in observation.items()})
    values = np.asarray(observation)
    if values.dtype == np.uint8:
        return gym.spaces.Box(0, 255, values.shape[1:], np.uint8)
    return gym.spaces.Box(-np.inf, np.inf, values.shape[1:], np.float32)
