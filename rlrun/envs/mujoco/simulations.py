"""MuJoCo's batch of simulations, made safe to read and able to be saved. It needs MuJoCo 3.17."""

import zlib

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch

from rlrun.errors import InputError, NotRestored
from rlrun.types import Array, State

# MuJoCo computes these only for a sensor. Without one they hold zeros, or another copy's values.
_SENSORS = {
    **dict.fromkeys(("cacc", "cfrc_ext", "cfrc_int"), ("force", "torque", "accelerometer")),
    **dict.fromkeys(("subtree_linvel", "subtree_angmom"), ("subtreelinvel", "subtreeangmom")),
}


class Simulations(Batch):  # type: ignore[misc]
    def __init__(self, model: mujoco.MjModel, count: int, threads: int, persistent: bool) -> None:
        sleeps = model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        super().__init__(model, count, threads, persistent=bool(persistent or sleeps))
        self.fields: dict[str, Array] = {}  # of MjData, that have been read or written
        self.randomized: set[str] = set()  # the fields of MjModel that may differ by copy
        self._copied = self._fingerprint()

    def _fingerprint(self) -> int:
        mujoco.mj_saveModel(
            self.model, None, data := np.empty(mujoco.mj_sizeModel(self.model), np.uint8)
        )
        return zlib.crc32(data.data)

    def require_unchanged_model(self) -> None:
        if self._fingerprint() != self._copied:
            raise InputError(
                "The task has changed self.model, of which self.sim had already made its copies. "
                'Write to self.sim.expand("FIELD"), or change the model before you first use sim.'
            )

    def bind(self, name: str) -> Array:
        """A derived field would be zero when first read, so it is computed then."""
        if name not in self.fields:
            self._require_sensor(name)
            self.fields[name] = super().bind(name)
            if not self.fields[name].flags.writeable:
                self.forward()
        return self.fields[name]

    def _require_sensor(self, name: str) -> None:
        kinds = _SENSORS.get(name, ())
        wanted = [int(getattr(mujoco.mjtSensor, f"mjSENS_{kind.upper()}")) for kind in kinds]
        if kinds and not np.isin(self.model.sensor_type, wanted).any():
            raise InputError(
                f"MuJoCo computes {name} only for a model with a sensor that needs it. Add a "
                f"<{kinds[0]}> sensor to the XML."
            )

    def expand(self, name: str) -> Array:
        values = super().expand(name)
        self.randomized.add(name)
        return values

    def state_dict(self) -> State:
        derived = {name: x for name, x in self.fields.items() if not x.flags.writeable}
        names = sorted(MODEL_FIELDS) if self.randomized else []
        model = {name: x for name in names if (x := self.expanded(name)) is not None}
        randomized = sorted(self.randomized)
        return {"state": self.state, "derived": derived, "model": model, "randomized": randomized}

    def load_state_dict(self, state: State) -> None:
        if state["state"].shape != self.state.shape:
            raise NotRestored("its state was saved with another model or version of MuJoCo")
        for name in state["randomized"]:
            self.expand(name)[...] = state["model"][name]
        if self.randomized:
            self.set_const()
        for name, values in state["model"].items():
            if not np.array_equal(self.expanded(name), values):
                super().expand(name)[...] = values
        derived = {name: self.bind(name) for name in state["derived"]}
        self.state[...] = state["state"]
        for name, field in derived.items():
            field.flags.writeable = True
            field[...] = state["derived"][name]
            field.flags.writeable = False
