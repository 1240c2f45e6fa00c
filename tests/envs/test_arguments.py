from dataclasses import dataclass, field

import pytest

from rlrun.envs.arguments import with_dataclasses
from rlrun.errors import InputError


@dataclass(frozen=True)
class Motor:
    torque: float = 1.0
    gears: int = 2


@dataclass
class Robot:
    mass: float
    motor: Motor = field(default_factory=lambda: Motor(gears=5))


def make(robot: "Robot | None" = None, spare=Motor(gears=3), table: dict | None = None): ...


def test_dictionaries_become_the_dataclasses_that_are_expected():
    given = {
        "robot": {"mass": 2, "motor": {"torque": 4}},
        "spare": {"torque": 6},
        "table": {"a": 1},
    }
    expected = {"robot": Robot(2, Motor(4, 5)), "spare": Motor(6, 3), "table": {"a": 1}}
    assert with_dataclasses(make, given, {}) == expected


@pytest.mark.parametrize(
    ("robot", "advice"),
    [({"mas": 1}, "Did you mean env.kwargs.robot.mass"), ({}, "add env.kwargs.robot.mass=")],
)
def test_a_wrong_or_missing_field_is_named(robot, advice):
    with pytest.raises(InputError, match=advice):
        with_dataclasses(make, {"robot": robot}, {})
