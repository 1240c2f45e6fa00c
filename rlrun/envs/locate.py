"""Finding what a config names: the Gymnasium spec of an `env.id`, or a user's function."""

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

import rlrun.envs.builtin  # noqa: F401  (registers the built-in tasks)
from rlrun.envs.checks import OLD_API
from rlrun.errors import InputError, nearest, suggest
from rlrun.importer import find_file, import_file, import_module, own_version

OLD_ATARI = "-ram|NoFrameskip|Deterministic"  # what ids said before ALE/Game-v5
# Ids that a suite's package registers, and the env= that imports it.
_SUITES = {
    "atari": r"ALE/.*",
    "dm_control": r"dm_control/.*",
    "minigrid": r"(MiniGrid|BabyAI)-.*",
    "fetch": r"Fetch[A-Z].*",
    "bsuite": r"\w+/\d+",
    "retro": r".*-(Genesis|Nes|Snes|Sms|GameBoy|Atari2600)(-v\d+)?",
}


def find_spec(env_id: str, namespace: str | None = None) -> EnvSpec:
    """`env_id` is a registered id, `module:Id`, `module:Class` or `file.py:Class`.

    A registered id may leave out its version, and the `namespace` if one is given.
    """
    source, _, name = env_id.rpartition(":")
    if not source:
        if name.endswith(".py"):
            raise InputError(f"env.id={env_id} needs the class too, as in env.id={env_id}:MyEnv.")
        return _registered(name if "/" in name else get_env_id(namespace, name, None))
    module = load_module(env_id, "env.id", "my_env.py:MyEnv")
    if callable(creator := getattr(module, name, None)):
        return EnvSpec(re.sub(r"\W", "_", name), entry_point=creator)
    try:
        return _registered(name)
    except InputError:
        classes = [
            key
            for key, value in vars(module).items()
            if isinstance(value, type) and value.__module__ == module.__name__
        ]
        if not classes:
            raise
        raise InputError(f"env.id: {source} has no {name}. {suggest(name, classes)}") from None


def load_observation_function(
    name: str, key: str, env: gym.Env[Any, Any]
) -> Callable[[Any, dict[str, Any]], Any]:
    """The user's `module:function` or `file.py:function`, to call with an observation and its info.

    It gets the observation, and also `info` and `env` if it has parameters of those names.
    """
    source, _, attribute = name.rpartition(":")
    function = getattr(load_module(name, key, "my_file.py:my_function"), attribute, None)
    if not callable(function):
        raise InputError(f"{key}: {source} has no function {attribute}.")
    signature = inspect.signature(function)
    wants = [extra for extra in list(signature.parameters)[1:] if extra in ("info", "env")]
    try:
        signature.bind(None, **dict.fromkeys(wants))
    except TypeError:
        raise InputError(
            f"{key}={name} takes {signature}. It must take the observation, and may take info "
            "and env."
        ) from None
    return lambda observation, info: function(
        observation, **{extra: info if extra == "info" else env for extra in wants}
    )


def load_module(name: str, key: str, example: str) -> ModuleType:
    """Import the module or the file that `name` has before its colon."""
    source, advice = name.rpartition(":")[0], f"name a file as in {key}={example}"
    if not (source.endswith(".py") or re.fullmatch(r"\w+(\.\w+)*", source)):
        raise InputError(f"{key}: {source or name} is no module; {advice}.")
    try:
        if not source.endswith(".py"):
            return import_module(source)
        if file := find_file(source):
            return import_file(file)
    except ModuleNotFoundError as error:
        if error.name == "gym":
            raise InputError(f"{source} imports the old `gym` package. {OLD_API}") from None
        raise InputError(f"{key}={name}: {error}. Install it, or {advice}.") from None
    raise InputError(f"{key}: there is no file {source} in {Path.cwd()}. Check the path.")


def _registered(env_id: str) -> EnvSpec:
    try:
        namespace, name, version = parse_env_id(env_id)
    except gym.error.Error:
        raise InputError(
            f"env.id={env_id} is not a registered id, module:Id or file.py:Class."
        ) from None
    newest = get_env_id(namespace, name, find_highest_version(namespace, name))
    spec = gym.registry.get(newest if version is None else env_id)
    if spec and not _is_retired(spec):
        entry_point = own_version(spec.entry_point)
        return spec if entry_point is spec.entry_point else replace(spec, entry_point=entry_point)
    suite = suite_of(env_id)
    if newest in gym.registry and newest != env_id:
        choice = suite or "gym"
        raise InputError(f"{env_id} is retired or unknown. Use env={choice} env.id={newest}")
    if re.search(OLD_ATARI, name):
        raise InputError(f"For {env_id}, use {atari_command(env_id)}")
    if suite and not any(re.fullmatch(_SUITES[suite], known) for known in gym.registry):
        raise InputError(f"For {env_id}, use env={suite} env.id={env_id}")
    close = nearest(env_id, gym.registry)
    hint = f"Did you mean env.id={close}?" if close else "If a package registers it, use module:Id."
    raise InputError(f"No environment is registered as {env_id}. {hint}")


def suite_of(env_id: str) -> str | None:
    return next((suite for suite, ids in _SUITES.items() if re.fullmatch(ids, env_id)), None)


def _is_retired(spec: EnvSpec) -> bool:
    """Some old ids stay registered, with a stand-in that raises an error or for mujoco-py."""
    stand_in = getattr(spec.entry_point, "__module__", "") == "gymnasium.envs"
    return stand_in or "MujocoPy" in str(spec.entry_point)


def atari_command(env_id: str) -> str:
    """Today's way to ask for what any of Atari's older ids meant."""
    game = re.sub(rf"^ALE/|{OLD_ATARI}|-v\d+$", "", env_id)
    overrides = ["env=atari", f"env.id=ALE/{game}-v5"]
    overrides += ["env.observe=ram", "policy=mlp"] * ("-ram" in env_id)
    overrides += ["env.frame_stickiness=0"] * env_id.endswith("-v4")
    return " ".join(overrides)
