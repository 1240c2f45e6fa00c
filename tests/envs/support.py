"""A quick way to an `EnvFactory` or a group, for a toy's class or a registered id."""

import inspect

import yaml

from rlrun.envs.factory import EnvFactory
from rlrun.envs.startup import run_trial
from tests.support import ROOT
from tests.toys import id_of

_DEFAULTS = yaml.safe_load((ROOT / "configs/config.yaml").read_text())["env"]


def factory(env, **keys):
    taken = inspect.signature(EnvFactory).parameters
    defaults = {key: value for key, value in _DEFAULTS.items() if key in taken}
    env_id = env if isinstance(env, str) else id_of(env)
    return EnvFactory(**defaults | {"id": env_id} | keys)


def group(env, size=1, **keys):
    made = factory(env, **keys)
    spaces = made.probe(previous_action=False)
    if not made.is_stock():
        run_trial(made, spaces, size)
    return made.make_vector(size, spaces)
