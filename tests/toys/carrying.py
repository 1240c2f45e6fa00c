"""Environments that keep something from one episode to the next, each in its own way."""

import enum
import itertools
import os
import random
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np


class Lamp(gym.Env):
    """Say which of two lamps is lit, four times. Each step also pays the level."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.begin()
        self.t = 0
        return self.light(), {}

    def step(self, action):
        reward, self.t = 10.0 * self.level() + (action == self.lit), self.t + 1
        return self.light(), reward, self.t == 4, False, {}

    def light(self):
        self.lit = self.draw()
        return np.float32([self.lit, 1 - self.lit])

    def draw(self):
        return int(self.np_random.integers(2))

    def begin(self):
        pass

    def level(self):
        return 0


@dataclass(slots=True)
class Syllabus:
    lessons: int = 0


class Helper(Lamp):
    """A level lasts 6 episodes, which is longer than the trial."""

    def __init__(self, pace=6):
        self.syllabus, self.pace = Syllabus(), pace

    def begin(self):
        self.syllabus.lessons += 1

    def level(self):
        return self.syllabus.lessons // self.pace


def helper_under_wrappers():
    return gym.wrappers.NormalizeObservation(Helper())


class Sealed:
    """Stands for a simulator written in C: its state is out of Python's sight."""

    def __init__(self):
        self._buffer = memoryview(bytearray(1))

    def get(self):
        return self._buffer[0]

    def set(self, value):
        self._buffer[0] = value


class Simulated(Helper):
    def __init__(self):
        super().__init__()
        self.simulator = Sealed()

    lit = property(lambda self: self.simulator.get(), lambda self, lit: self.simulator.set(lit))


class SimulatedWithGlobalNoise(Simulated):
    def draw(self):
        return np.random.randint(2) ^ random.getrandbits(1)


class SavesOnlyItsLevel(Simulated):
    """Its count is sealed too, so only `state_dict` can give it."""

    def __init__(self):
        super().__init__()
        self.count = Sealed()

    def begin(self):
        self.count.set(self.count.get() + 1)

    def level(self):
        return self.count.get() // 6

    def state_dict(self):
        return {"count": self.count.get()}

    def load_state_dict(self, state):
        self.count.set(state["count"])


class ConnectsLate(Helper):
    """It starts its simulator in its first reset, and gets a handle that is good only there."""

    simulator = handle = None

    def begin(self):
        super().begin()
        if self.simulator is None:
            self.simulator = Sealed()
            self.handle = id(self.simulator)

    def draw(self):
        assert self.handle == id(self.simulator)
        self.simulator.set(super().draw())
        return self.simulator.get()


class HandleForEachEpisode(Lamp):
    """A handle from another instance would break it."""

    def __init__(self):
        self.simulator, self.body = Sealed(), None

    def begin(self):
        assert self.body is None or self.body[0] == id(self)
        self.body = [id(self)]


class InAClass(Lamp):
    episodes = 0

    def begin(self):
        InAClass.episodes += 1

    def level(self):
        return InAClass.episodes // 25


class Anneals(Lamp):
    """By the steps of all instances together."""

    steps = 0

    def level(self):
        Anneals.steps += 1
        return Anneals.steps


episodes = 0


class InAGlobal(Lamp):
    def begin(self):
        global episodes
        episodes += 1

    def level(self):
        return episodes // 25


def in_a_closure():
    steps = 0

    def bonus(reward):
        nonlocal steps
        steps += 1
        return reward + 10 * (steps // 24)

    return gym.wrappers.TransformReward(Lamp(), bonus)


class PrivateGenerators(Lamp):
    def __init__(self):
        import torch  # here, so that a process for one of the others starts quickly

        self.python, self.old = random.Random(1), np.random.RandomState(2)
        self.new, self.torch = np.random.default_rng(3), torch.Generator().manual_seed(4)

    def draw(self):
        import torch

        bits = self.python.getrandbits(1) + self.old.randint(2) + self.new.integers(2)
        return int(bits + torch.randint(2, (), generator=self.torch)) % 2


class Unseeded(Lamp):
    """Each instance has a secret of its own, and noise that no seed fixes."""

    def __init__(self):
        self.rng = np.random.default_rng()
        self.secrets = self.rng.random(3)

    def draw(self):
        return int(self.rng.integers(2) ^ self.action_space.sample())

    def level(self):
        return self.secrets[0]


Result = namedtuple("Result", "lit mood")
Mood = enum.Enum("Mood", "CALM WILD", module=__name__)


class Menagerie(Lamp):
    """All kinds of plain data, some of which refer to each other."""

    def __init__(self):
        import torch

        self.results, self.tally, self.seen = deque(maxlen=9), Counter(), set()
        self.by_mood, self.weights = defaultdict(lambda: 0), torch.nn.Linear(1, 1, bias=False)
        self.weights.weight.data[:] = 0
        self.table = np.zeros((4, 4))

    def begin(self):
        mood = Mood(1 + len(self.results) % 2)
        self.results.append(Result(self.draw(), mood))
        self.tally[mood] += 1
        self.by_mood[mood] += self.results[-1].lit
        self.seen.add(self.tally.total() % 7)
        self.weights.weight.data += 0.5
        self.row = self.table[self.tally.total() % 4]
        self.crowd = [Syllabus(1), Syllabus(2)]
        self.leader, self.rule = self.crowd[0], self.draw

    def level(self):
        self.row += 1
        self.leader.lessons += self.rule()
        counts = sum(result.lit for result in self.results) + self.by_mood[Mood.WILD]
        weight = self.weights.weight.item()
        return counts + len(self.seen) + weight + self.table[0, 0] + self.crowd[0].lessons


class Table(Lamp):
    """Reads on through a large table, by a view of all the rest of it."""

    def __init__(self, megabytes=8, late=False):
        self.size, self.cursor = megabytes * 2**17, 0
        self.table = None if late else np.arange(self.size, dtype=float)

    def begin(self):
        if self.table is None:
            self.table = np.arange(self.size, dtype=float)
        self.cursor += 1
        self.rest = self.table[self.cursor :]

    def level(self):
        return self.rest[0]


class Visits(Lamp):
    """Writes here and there in a large array."""

    def __init__(self):
        self.visits = np.zeros(2**18)

    def level(self):
        self.visits[7 + self.lit] += 1
        return self.visits[7] // 9


class Heavier(gym.Wrapper):
    """A curriculum that lives in a MuJoCo model."""

    def __init__(self):
        super().__init__(gym.make("InvertedPendulum-v5"))

    def reset(self, **arguments):
        self.unwrapped.model.body_mass[1:] *= 1.05
        return super().reset(**arguments)


class Thicker(gym.Wrapper):
    """And one in its options. Episodes are long enough for a replay to start from saved state."""

    def __init__(self):
        super().__init__(gym.make("Reacher-v5"))

    def reset(self, **arguments):
        self.unwrapped.model.opt.viscosity += 0.5
        return super().reset(**arguments)


def wrapped_lander():
    return gym.wrappers.TransformReward(gym.make("LunarLander-v3"), abs)


class Dated(Lamp):
    """Its cursor is a date, and its ledger holds rows of a table."""

    def __init__(self):
        import pandas as pd

        days = pd.date_range("2020", periods=99, tz="Europe/Paris")
        self.prices = pd.DataFrame({"close": np.arange(99.0)}, index=days)
        self.day, self.ledger = days[0], []

    def begin(self):
        self.day += self.prices.index.freq
        self.ledger.append(self.prices.loc[self.day])

    def level(self):
        return sum(row.close for row in self.ledger)


class Room:
    def __init__(self):
        self.visits, self.next = 0, None


class Corridor(Lamp):
    """A ring of objects, too long to pickle by recursion."""

    rooms = None

    def begin(self):
        if not self.rooms:
            self.rooms = [Room() for _ in range(400)]
            for i, room in enumerate(self.rooms):
                self.rooms[i - 1].next = self.here = room
        self.here = self.here.next
        self.here.visits += 1

    def level(self):
        return sum(room.visits for room in self.rooms[:99])


class Rebuilds(gym.Wrapper):
    """It makes a new environment for each level."""

    def __init__(self, render_mode=None, shaped=False):
        self.mode, self.shaped, self.episodes = render_mode, shaped, 0
        super().__init__(self.build(level=0))

    def build(self, level):
        env = gym.make("Pendulum-v1", g=5 + level, max_episode_steps=2, render_mode=self.mode)
        return gym.wrappers.TransformReward(env, lambda r: r * level) if self.shaped else env

    def reset(self, **arguments):
        self.episodes += 1
        if self.episodes % 15 == 0:
            self.env = self.build(self.episodes // 15)
        return self.env.reset(**arguments)


class Ledger(Lamp):
    """Edits a table in place."""

    def __init__(self):
        import pandas as pd

        self.trades = pd.DataFrame({"size": [0.0]})

    def begin(self):
        self.trades.loc[len(self.trades)] = [self.draw()]

    def level(self):
        return self.trades["size"].sum()


class Proxy:
    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        return getattr(self.target, name)


class Deck(list):
    deals = 0


class Delegates(Lamp):
    def __init__(self):
        self.deck = Deck()

    def begin(self):
        self.deck.deals += 1
        self.teacher = Proxy(Syllabus(self.deck.deals))

    def level(self):
        return self.teacher.lessons


class CountsOutOfSight(Lamp):
    def __init__(self):
        self.count = Sealed()

    def begin(self):
        self.count.set(self.count.get() + 1)

    def level(self):
        return self.count.get()


class Hoards(Lamp):
    def __init__(self):
        self.hoard = []

    def begin(self):
        self.hoard.append(Sealed())


class Piped(Helper):
    def __init__(self):
        super().__init__()
        self.answers, self.questions = map(open, os.pipe(), "rw")

    def close(self):
        self.answers.close()
        self.questions.close()


class Iterates(Lamp):
    def __init__(self):
        self.levels, self.now = (i // 6 for i in itertools.count()), 0

    def begin(self):
        self.now = next(self.levels)

    def level(self):
        return self.now


class Robot(Helper):
    """It sees the outside world, and each step leaves a line in moves.txt."""

    def light(self):
        return super().light() + np.frombuffer(os.urandom(4), np.uint16)

    def step(self, action):
        with Path("moves.txt").open("a") as file:
            file.write(f"{action}\n")
        return super().step(action)


class Rig(Simulated):
    """Its seed fixes its episodes, until someone leaves a file named `bumped` in the folder."""

    def step(self, action):
        with Path("moves.txt").open("a") as file:
            file.write(f"{action}\n")
        observation, *rest = super().step(action)
        return observation + Path("bumped").exists(), *rest


class LogsIn(Helper):
    def __init__(self, password):
        super().__init__()
        self.password = password

    def begin(self):
        super().begin()
        self.request = {"header": f"Basic {self.password}"}
        self.session_token = f"{self.password[:7]}-{self.syllabus.lessons}"


board = {}


class OneBoard(Helper):
    """All instances in a process share their lamps."""

    lit = property(lambda self: board["lit"], lambda self, lit: board.update(lit=lit))


class OneFile(Lamp):
    """And these do in any process."""

    lit = property(
        lambda self: int(Path("lit").read_text()),
        lambda self, lit: Path("lit").write_text(str(lit)),
    )


class OnlyOne(Lamp):
    """Its simulator refuses a second instance in a process."""

    def __init__(self):
        if os.environ.get("LAMP_IS_OPEN") == str(os.getpid()):
            raise RuntimeError("There is already an instance.")
        os.environ["LAMP_IS_OPEN"] = str(os.getpid())

    def close(self):
        os.environ.pop("LAMP_IS_OPEN", None)


_only = Lamp()


def the_same_lamp():
    return _only


class NoisyBoard(OneBoard):
    def light(self):
        return super().light() + np.frombuffer(os.urandom(4), np.uint16)


class CrashesOnce(Lamp):
    def level(self):
        if not Path("crashed").exists():
            Path("crashed").touch()
            os.abort()
        return 0
