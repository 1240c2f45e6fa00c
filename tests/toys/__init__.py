"""Toy environments and scripted experts. No two have the same name.

rlrun treats these files as the user's code: a run copies them, and workers import them. So they
import no pytest, and a toy that needs torch imports it when it runs.
"""

import re
from pathlib import Path


def toy(env, **kwargs):
    """The overrides that choose a toy, as in `toy("Walk", lengths=[9])`."""
    arguments = (f"env.kwargs.{k}={'null' if v is None else v}" for k, v in kwargs.items())
    return ["env=gym", f"env.id={id_of(env)}", *arguments]


def expert(name):
    return f"algo.expert={id_of(name)}"


def id_of(env):
    """A name gives `file.py:Name`, which each run imports afresh, in any process.

    A class or function gives `module:Name`, so a run in this process shares it with the test.
    """
    if isinstance(env, str):
        return f"{file_of(env)}:{env}"
    return f"{env.__module__}:{env.__name__}"


def file_of(name):
    definition = re.compile(rf"^(class|def) {name}\b", re.M)
    files = Path(__file__).parent.glob("[!_]*.py")
    (file,) = (file for file in files if definition.search(file.read_text()))
    return file


def needs(algo):
    """What an algorithm needs besides its name, to run in any environment of one bounded action."""
    family = ["env.wrappers=[tests.toys.families.Tilted]"]
    imitation = [expert("half"), "algo.expert_episodes=2"]
    choices = ["env.wrappers=[{_target_:gymnasium.wrappers.DiscretizeAction,bins:3}]"]
    kinds = dict.fromkeys(("dqn", "qr", "rainbow"), choices)
    kinds |= {"maml": family, "rl2": family, "bc": imitation, "gail": imitation}
    return kinds.get(algo.partition("_")[0], [])
