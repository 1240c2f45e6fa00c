"""Converting a policy to ONNX, and checking the result against it."""

import copy
import io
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

from rlrun.analysis.export.graph import Step
from rlrun.envs.actions import Choices
from rlrun.envs.factory import EnvFactory
from rlrun.envs.leaves import at
from rlrun.envs.tasks import Tasked
from rlrun.envs.wrappers import Env, as_number
from rlrun.errors import InputError, RunError
from rlrun.nets.policy import Policy
from rlrun.types import Array

OPSET = 18
CHECKED_STEPS = 100
TOLERANCE = 1e-4  # float32 rounding alone reaches 1e-5 in a large network
_MOST_TIES = 1  # steps at which rounding may tip a choice between two equally likely options
_UNSEEN = (
    *(gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker),
    Tasked,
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
    if not policy.has_likeliest_action:
        raise InputError("This policy only acts at random, so there is nothing to export.")
    step = Step(policy)
    with closing(factory.make()) as env:
        played = _play(policy, step, env, seed, factory.trial_episodes or 1)
        wrappers = list(_wrappers(env))
    content = _serialise(step, played, about)
    difference, ties = _check(content, step, played)
    inputs = dict(zip(step.input_names, map(_signature, played.inputs), strict=True))
    outputs = dict(zip(step.output_names, map(_signature, played.outputs), strict=True))
    return Exported(content, inputs, outputs, difference, ties, wrappers)


def _play(policy: Policy, step: Step, env: Env, seed: int, episodes: int) -> _Played:
    """Memory lasts through that many `episodes`."""
    codec, actor = policy.spaces.observation, policy.actor()
    inputs, outputs, done, ended = [], [], True, 0
    for index in range(CHECKED_STEPS):
        if done:
            observation, info = env.reset(seed=seed + index)
            if ended % episodes == 0:
                row, memory = codec.empty(1), np.zeros((1, actor.state_size), np.float32)
        codec.encode(observation, info, row[0])
        inputs.append(step.feed(observation, row, memory))
        drawn, memory = actor.act(row, memory, None)
        codec.remember(drawn, row)
        action = policy.spaces.action.decode(drawn)[0]
        parts = [np.array(at(action, path))[None] for path in step.action_paths]
        outputs.append(parts + [step.state(row, memory)] * bool(step.state_size))
        observation, reward, terminated, truncated, info = env.step(action)
        done = bool(terminated or truncated)
        ended += done
        codec.feed_back(as_number(reward), done, row)
    return _Played(*([*map(np.concatenate, zip(*x, strict=True))] for x in (inputs, outputs)))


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


def _wrappers(env: Env) -> Iterator[str]:
    if isinstance(env, gym.Wrapper):
        yield from _wrappers(env.env)
        if not isinstance(env, _UNSEEN) and getattr(env, "func", None) is not copy.deepcopy:
            yield type(env).__name__


def _signature(array: Array) -> str:
    return f"{array.dtype} [{', '.join(['batch', *map(str, array.shape[1:])])}]"
