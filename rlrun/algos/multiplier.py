"""A factor that an algorithm adapts as it goes."""

from dataclasses import dataclass

from rlrun.types import State


@dataclass
class Multiplier:
    """Starts at 1. It scales a setting, which a resume can therefore still change."""

    low: float
    high: float
    value: float = 1.0

    def scale(self, factor: float) -> None:
        self.value = min(max(self.value * factor, self.low), self.high)

    def steer(self, measured: float, target: float, *, tolerance: float, factor: float) -> None:
        """Multiply by `factor` if `measured` is well above `target`, and divide if well below."""
        if measured > target * tolerance:
            self.scale(factor)
        elif measured < target / tolerance:
            self.scale(1 / factor)

    def state_dict(self) -> State:
        return {"value": self.value}

    def load_state_dict(self, state: State) -> None:
        self.value = state["value"]
