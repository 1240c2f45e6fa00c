"""What a config key means, as a mark in the annotation of its parameter.

    def __init__(self, *, buffer_size: Annotated[int, Key.FIXED]): ...

Resume rules, trust, paths, `init_from` and report groups all follow from these marks. With none, a
resume may change a key of `algo` or `sampler`, and no other.
"""

from dataclasses import dataclass
from enum import StrEnum, auto


class Key(StrEnum):
    FIXED = auto()  # a resume may not change it
    ARCHITECTURE = auto()  # fixed, and `init_from` takes a network only if this is the same

    ADJUSTABLE = auto()  # a resume may change it
    OPERATIONAL = auto()  # adjustable; says only where and how fast, so reports pool over it
    ROUNDING = auto()  # operational, but another value may round differently
    NO_EFFECT = auto()  # adjustable; changes no result, so reports always ignore it

    LEARNER_SIDE = auto()  # an `env` key that leaves the task, and so its returns, as they are
    TEST_CONDITION = auto()  # an `env` key that may differ when a trained policy plays

    PATH = auto()  # text that may begin with `~`; a built-in key needs no quotes for it
    CODE = auto()  # any value names code, so a saved one needs trust
    CODE_WITH_COLON = auto()  # a value such as `file.py:name` does, and a plain name does not


@dataclass(frozen=True)
class Initializes:
    """The key gives a policy's parameter its first value, which `init_from` may be asked for."""

    parameter: str  # its name in the module that holds it
    description: str
