"""The global random generators of Python, NumPy and torch, on which users' code may draw."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from rlrun.types import State


class GlobalGenerators:
    def seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)

    def state_dict(self) -> State:
        name, key, *rest = np.random.get_state()
        return {
            "python": random.getstate(),
            "numpy": (name, np.asarray(key).tolist(), *rest),
            "torch": torch.get_rng_state().numpy().tobytes().hex(),
        }

    def load_state_dict(self, state: State) -> None:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        torch.set_rng_state(torch.frombuffer(bytearray.fromhex(state["torch"]), dtype=torch.uint8))

    @contextmanager
    def borrowed(self, seed: int) -> Iterator[None]:
        """Seed the generators for a while, and then put them back as they were."""
        state = self.state_dict()
        self.seed(seed)
        try:
            yield
        finally:
            self.load_state_dict(state)
