"""The global random generators of Python, NumPy and torch, on which users' code may draw.

Of torch's, only the CPU's is seeded and saved. A process that has no torch is spared its import.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rlrun.types import State


class GlobalGenerators:
    def seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)  # torch.manual_seed would seed GPUs too

    def state_dict(self) -> State:
        name, key, *rest = np.random.get_state()
        state: State = {
            "python": random.getstate(),
            "numpy": (name, np.asarray(key).tolist(), *rest),
        }
        if torch := sys.modules.get("torch"):
            state["torch"] = torch.get_rng_state().numpy().tobytes().hex()
        return state

    def load_state_dict(self, state: State) -> None:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        if "torch" in state:
            import torch

            content = bytearray.fromhex(state["torch"])
            torch.set_rng_state(torch.frombuffer(content, dtype=torch.uint8))

    @contextmanager
    def borrowed(self, seed: int) -> Iterator[None]:
        """Seed the generators for a while, and then put them back as they were."""
        state = self.state_dict()
        self.seed(seed)
        try:
            yield
        finally:
            self.load_state_dict(state)
