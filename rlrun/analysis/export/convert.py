"""Converting a policy to ONNX, and checking the result against it."""

import copy
import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import onnxruntime
import torch
from gymnasium.wrappers import NormalizeObservation

from rlrun.analysis.export.graph import Step
from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces.actions import Choices
from rlrun.envs.spaces.arrays import SubspaceArrays, observation_rows
from rlrun.envs.spaces.nested import value_at
from rlrun.envs.tasks.family import Tasked
from rlrun.envs.wrappers import Env, layers, only_copies
from rlrun.envs.wrappers.checks import AsDeclared, Checked
from rlrun.envs.wrappers.masks import Masks
from rlrun.envs.wrappers.normalizers import RawRewards, is_idle
from rlrun.errors import InputError, RunError
from rlrun.nets.policy import Policy
from rlrun.types import Array

OPSET = 18
CHECKED_STEPS = 100
TOLERANCE = 1e-4  # float32 rounding alone reaches 1e-5 in a large network
_EPISODE_STEPS = 25  # for which memory lasts in the check
_MOST_TIES = 1  # steps at which rounding may tip a choice between two equally likely options
_UNSEEN = (
    *(gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker),
    *(gym.wrappers.NormalizeReward, gym.wrappers.RecordEpisodeStatistics, gym.RewardWrapper),
    *(Tasked, Checked, AsDeclared, Masks, RawRewards),
)


@dataclass(frozen=True)
class Exported:
    content: bytes
    inputs: dict[str, str]  # each one's type and shape, by name
    outputs: dict[str, str]
    difference: float  # the largest that the check found
    ties: int
    wrappers: list[str]  # what stands between the environment and the file, innermost first


class _Played(NamedTuple):
    """What the trained policy saw and did, as the file's inputs and outputs."""

    inputs: list[Array]
    outputs: list[Array]


def convert(policy: Policy, factory: EnvFactory, seed: int, about: dict[str, str]) -> Exported:
    """`about` goes into the file's metadata."""
    if not policy.has_deterministic_action:
        raise InputError("This policy only acts at random, so there is nothing to export.")
    step = Step(policy)
    with closing(factory.make()) as env:
        wrappers = [type(layer).__name__ for layer in layers(env) if _is_seen(layer)][::-1]
    if NormalizeObservation.__name__ in wrappers and factory.carried:
        about = about | _statistics(factory)
    played = _play(policy, step, np.random.default_rng(seed))
    content = _serialise(step, played, about)
    difference, ties = _check(content, step, played)
    inputs = dict(zip(step.input_names, map(_signature, played.inputs), strict=True))
    outputs = dict(zip(step.output_names, map(_signature, played.outputs), strict=True))
    return Exported(content, inputs, outputs, difference, ties, wrappers)


def _play(policy: Policy, step: Step, rng: np.random.Generator) -> _Played:
    """On made-up observations, since a step in the environment could move a robot."""
    codec, actor = policy.spaces.observation, policy.actor()
    members = _like_those_of_training(policy, step, rng)
    masks = rng.random((CHECKED_STEPS, sum(step.actions.categories))) < 0.7
    rows = observation_rows(codec, members, masks if codec.masked else None)
    inputs, outputs = [], []
    for t in range(CHECKED_STEPS):
        row = rows[t : t + 1]
        if t % _EPISODE_STEPS == 0:
            memory = np.zeros((1, actor.state_size), np.float32)
        inputs.append(step.feed({path: members[path][t] for path in members}, row, memory))
        drawn, memory = actor.act(row, memory, None)
        after = rows[t + 1 : t + 2] if t + 1 < CHECKED_STEPS else row.copy()
        codec.remember(drawn, after)
        codec.feed_back(rng.normal(), rng.random() < 0.1, after)
        action = policy.spaces.action.decode(drawn)[0]
        parts = [np.array(value_at(action, path))[None] for path in step.action_paths]
        outputs.append(parts + [step.state(after, memory)] * bool(step.state_size))
    return _Played(*([*map(np.concatenate, zip(*x, strict=True))] for x in (inputs, outputs)))


def _like_those_of_training(policy: Policy, step: Step, rng: np.random.Generator) -> SubspaceArrays:
    """Vectors have the mean and variance that the policy has seen. The rest fill their spaces."""
    codec, moments, members = step.codec, policy.inputs.vector_moments, {}
    for path in step.seen:
        (leaf := copy.deepcopy(value_at(codec.space, path))).seed(int(rng.integers(2**31)))
        members[path] = np.array([leaf.sample() for _ in range(CHECKED_STEPS)])
    drawn = rng.normal(moments.mean, moments.variance.sqrt(), (CHECKED_STEPS, codec.vector_size))
    for path, leaf, columns in codec.vectors:
        if isinstance(leaf, gym.spaces.Box):
            own = drawn[:, columns.start - codec.vector.start : columns.stop - codec.vector.start]
            values = own.reshape(members[path].shape).clip(leaf.low, leaf.high)
            members[path] = values.astype(np.float32).astype(leaf.dtype)
    return members


def _statistics(factory: EnvFactory) -> dict[str, str]:
    """Of a `NormalizeObservation` that the file cannot stand in for."""
    with closing(factory.make_for_eval()) as env:
        kept = (layer for layer in layers(env) if isinstance(layer, NormalizeObservation))
        rms = next(layer for layer in kept if not is_idle(layer)).obs_rms
        return {
            f"NormalizeObservation.{name}": json.dumps(getattr(rms, name).tolist())
            for name in ("mean", "var")
        }


def _serialise(step: Step, played: _Played, about: dict[str, str]) -> bytes:
    example = tuple(torch.from_numpy(array[:2]) for array in played.inputs)  # 1 would be fixed
    batch = torch.export.Dim("batch")
    try:
        with _quietly():
            program = torch.onnx.export(
                step.eval(),
                example,
                input_names=step.input_names,
                output_names=step.output_names,
                dynamic_shapes=(tuple({0: batch} for _ in example),),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise RunError(f"torch cannot turn this policy into ONNX: {cause}") from None
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    for key, value in about.items():
        model.metadata_props.add(key=key, value=value)
    return model.SerializeToString()


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter talks about its own insides, through every channel there is."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(before)


def _check(content: bytes, step: Step, played: _Played) -> tuple[float, int]:
    """The largest difference, relative to a value or range that exceeds 1; and how many ties."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    feed = dict(zip(step.input_names, played.inputs, strict=True))
    first, rest = (
        session.run(None, {name: array[steps] for name, array in feed.items()})
        for steps in (slice(1), slice(1, None))
    )
    errors, tipped = np.zeros(CHECKED_STEPS), np.zeros(CHECKED_STEPS, bool)
    parts = [*step.actions.parts, None]
    for part, expected, *pieces in zip(parts, played.outputs, first, rest, strict=False):
        wanted, found = (x.reshape(CHECKED_STEPS, -1) for x in (expected, np.concatenate(pieces)))
        if isinstance(part, Choices):
            tipped |= (found != wanted).any(axis=1)
            continue
        gap = abs(found.astype(float) - wanted) - bool(part and part.rounded)  # near a half
        scale = np.maximum(abs(wanted), part.radius if part else 1).clip(min=1)
        errors = np.maximum(errors, (gap / scale).max(axis=1))
    if tipped.sum() > _MOST_TIES:
        problem = f"chooses otherwise at {tipped.sum()} of {CHECKED_STEPS} steps"
    elif not (difference := float(errors[~tipped].max())) <= TOLERANCE:
        problem = f"differs by {difference:.2g}"
    else:
        return difference, int(tipped.sum())
    raise RunError(f"Against the trained policy, the ONNX model {problem}. Nothing was written.")


def _is_seen(layer: Env) -> bool:
    """Whether it is a wrapper that stands between the environment and the file."""
    unseen = isinstance(layer, _UNSEEN) or only_copies(layer) or is_idle(layer)
    return isinstance(layer, gym.Wrapper) and not unseen


def _signature(array: Array) -> str:
    return f"{array.dtype} [{', '.join(['batch', *map(str, array.shape[1:])])}]"
