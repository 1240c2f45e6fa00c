"""A trained policy as an ONNX file, which is checked against it before it is written."""

import copy
import io
import json
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import onnxruntime
import torch
from gymnasium import spaces
from gymnasium.wrappers import NormalizeObservation
from torch import Tensor, nn

import rlrun
from rlrun.envs.checks import AsDeclared, Checked
from rlrun.envs.factory import EnvFactory
from rlrun.envs.masks import Masks
from rlrun.envs.normalizing import RawRewards, is_idle
from rlrun.envs.spaces.actions import Choices, Continuous
from rlrun.envs.spaces.arrays import SubspaceArrays, actions_of, name_of, observation_rows
from rlrun.envs.spaces.nested import Subspace, value_at
from rlrun.envs.spaces.observations import Image, ObservationCodec, option_counts
from rlrun.envs.tasks.family import Tasked
from rlrun.envs.vectorized.factory import changes_what_is_seen
from rlrun.envs.wrappers import Env, layers, only_copies
from rlrun.errors import InputError, RunError
from rlrun.files import write_whole
from rlrun.nets.normalizers import Preprocessor
from rlrun.nets.policy import Policy
from rlrun.run.build import numerics
from rlrun.run.load import Saved
from rlrun.types import Array

log = logging.getLogger(__name__)

Named = dict[str, Array]  # a batch for each input or output of the file

OPSET = 18
CHECKED_STEPS = 100
TOLERANCE = 1e-4  # float32 rounding alone reaches 1e-5 in a large network
_EPISODE_STEPS = 25  # for which the recurrent state lasts in the check
_MAX_TIES = 1  # steps at which rounding may tip a choice between two equally likely options
# Wrappers that change neither observations nor actions, or whose work the file does.
_TRANSPARENT = (
    *(gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker),
    *(gym.wrappers.NormalizeReward, gym.wrappers.RecordEpisodeStatistics, gym.RewardWrapper),
    *(Tasked, Checked, AsDeclared, Masks, RawRewards),
)


def export_onnx(saved: Saved, out: Path) -> None:
    """Write the file, and say how to use it."""
    policy, checkpoint = saved.policy, saved.checkpoint
    if not policy.has_deterministic_action:
        raise InputError("This policy only acts at random, so there is nothing to export.")
    metadata = {
        "rlrun_version": rlrun.__version__,
        "epoch": str(checkpoint.epoch),
        "steps": str(checkpoint.steps),
    }
    with saved.code.active(), numerics(saved.settings):
        with closing(saved.env.make()) as env:
            wrappers = [type(layer).__name__ for layer in layers(env) if _is_left_out(layer)]
            below = layers(getattr(env.unwrapped, "vector_env", None))
            wrappers += [type(layer).__name__ for layer in below if changes_what_is_seen(layer)]
            wrappers.reverse()
        if NormalizeObservation.__name__ in wrappers and saved.env.carried:
            metadata |= _statistics(saved.env)
        inputs, outputs = _examples(policy, np.random.default_rng(saved.settings.seed))
        content = _serialise(Step(policy, list(inputs)), inputs, outputs, metadata)
        verdict = _check(content, policy, inputs, outputs)
    write_whole(out, content)

    log.info("Wrote %s from %s", out, checkpoint.path)
    width = max(map(len, inputs | outputs))
    for name, array in (inputs | outputs).items():
        side = "input" if name in inputs else "output"
        shape = ", ".join(["batch", *map(str, array.shape[1:])])
        log.info("  %-6s  %-*s  %s [%s]", side, width, name, array.dtype, shape)
    log.info("Over %d steps it differs from the trained policy by %s.", CHECKED_STEPS, verdict)
    if "feedback" in inputs:
        log.info(
            "Start each trial with a state and a feedback of zeros. Then pass next_state back "
            "in, with the last reward and done flag as the feedback."
        )
    elif "state" in inputs:
        log.info("Start each episode with a state of zeros, then pass next_state back in.")
    if wrappers:
        log.info("Not in the file, so apply them yourself: %s.", ", ".join(wrappers))
    if saved.settings.eval.stochastic:
        log.warning("This run is evaluated by sampling, but the file acts deterministically.")


class Step(nn.Module):
    """One step of acting, from raw observations to the environment's actions, all in torch.

    The codecs in `rlrun.envs` do this work in NumPy, which an exporter cannot follow. Its inputs
    and outputs are those of `_examples`, in that order.
    """

    def __init__(self, policy: Policy, input_names: list[str]) -> None:
        super().__init__()
        self.codec, self.actions = policy.spaces.observation, policy.spaces.action
        self.policy = copy.deepcopy(policy).eval()
        for part in self.policy.modules():
            if isinstance(part, Preprocessor):
                part.codec = _all_floats(part.codec)
        self.policy.on_new_layout()
        self.input_names = input_names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.input_names, inputs, strict=True))
        batch = inputs[0].shape[0]
        state = given["state"] if "state" in given else torch.zeros(batch, 0)
        memory, previous = state[:, : self.policy.state_size], state[:, self.policy.state_size :]

        images = [(image, given[name_of("observation", image.path)]) for image in self.codec.images]
        row = [_pixels(image, values) for image, values in images if not image.in_bytes]
        if self.codec.masked:
            row.append(given["action_mask"].float())
        row += [_flat(leaf, given[name_of("observation", p)]) for p, leaf, _ in self.codec.vectors]
        row += [previous] * self.codec.previous_action
        if self.codec.in_trials:
            row.append(given["feedback"])
        row += [_pixels(image, values) / 255 for image, values in images if image.in_bytes]

        reset = torch.zeros(1, batch, dtype=torch.bool)  # the caller clears the state
        distribution, memory = self.policy(torch.cat(row, 1)[None], memory, reset)
        action = distribution.sample(None)[0]
        outputs = [
            _decode(part, action[:, columns]).reshape(batch, *part.shape)
            for part, columns in zip(self.actions.parts, self.actions.columns, strict=True)
        ]
        kept = [memory] * bool(self.policy.state_size)
        if self.codec.previous_action:
            n = self.actions.n_continuous
            kept += [action[:, :n]] * bool(n)
            if self.actions.categories:
                kept.append(_one_hot(action[:, n:].long(), np.array(self.actions.categories)))
        return (*outputs, torch.cat(kept, 1)) if kept else tuple(outputs)


def _all_floats(codec: ObservationCodec) -> ObservationCodec:
    """The layout with byte images moved to the end, as floats: ONNX cannot view bytes as floats.

    What only critics see is left out.
    """
    result, shift = copy.copy(codec), codec.vector.stop
    result.n_bytes, result.n_floats, result.critic = 0, shift, None
    result.n_floats += sum(math.prod(image.shape) for image in codec.images if image.in_bytes)
    result.images = [
        replace(i, in_bytes=False, columns=slice(i.columns.start + shift, i.columns.stop + shift))
        if i.in_bytes
        else i
        for i in codec.images
    ]
    return result


def _pixels(image: Image, values: Tensor) -> Tensor:
    values = values.float()
    return (values.movedim(-1, -3) if image.channels_last else values).flatten(1)


def _flat(leaf: Subspace, values: Tensor) -> Tensor:
    if not isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        return values.float().reshape(values.shape[0], spaces.flatdim(leaf))
    counts, start = option_counts(leaf), torch.tensor(np.ravel(leaf.start).astype(np.int64))
    return _one_hot(values.long().reshape(values.shape[0], len(counts)) - start, counts)


def _one_hot(choices: Tensor, counts: Array) -> Tensor:
    """[B, K] -> [B, sum(counts)]."""
    owner = torch.tensor(np.repeat(np.arange(len(counts)), counts))
    option = torch.tensor(np.concatenate([np.arange(count) for count in counts]))
    return (choices.index_select(1, owner) == option).float()


def _decode(part: Continuous | Choices, values: Tensor) -> Tensor:
    dtype = torch.from_numpy(np.empty(0, part.dtype)).dtype
    if isinstance(part, Choices):
        return (values.long() + torch.tensor(part.start)).to(dtype)
    # Many runtimes lack float64, so it is used only where the space asks for more than float32.
    exact = torch.float32 if dtype == torch.float32 else torch.float64
    centre, radius, low, high = (
        torch.tensor(x, dtype=exact) for x in (part.centre, part.radius, part.low, part.high)
    )
    values = (centre + radius * values.to(exact)).maximum(low).minimum(high)
    return (values.round() if part.rounded else values).to(dtype)


def _examples(policy: Policy, rng: np.random.Generator) -> tuple[Named, Named]:
    """Inputs of the file, and the outputs that the trained policy gives for them.

    The observations are made up, since a step in the environment could move a robot. The
    state is the recurrent state, followed by the previous action.
    """
    codec, action_codec, actor = policy.spaces.observation, policy.spaces.action, policy.actor()
    observations = _like_those_of_training(policy, rng)
    masks = rng.random((CHECKED_STEPS, sum(action_codec.categories))) < 0.7
    rows = observation_rows(codec, observations, masks if codec.masked else None)
    rows = np.concatenate([rows, rows[-1:]])  # for what the last step passes on
    before, after = np.zeros((2, CHECKED_STEPS, actor.state_size), np.float32)
    actions = np.zeros((CHECKED_STEPS, action_codec.size), np.float32)
    for t in range(CHECKED_STEPS):
        before[t] = after[t - 1] if t % _EPISODE_STEPS else 0
        actions[t], after[t] = actor.act(rows[t, None], before[t, None], None)
        codec.remember(actions[t, None], rows[t + 1, None])
        codec.feed_back(rng.normal(), rng.random() < 0.1, rows[t + 1, None])

    narrowed = {p: x.astype(np.float32) for p, x in observations.items() if x.dtype.kind == "f"}
    inputs = _named("observation", {**observations, **narrowed})
    outputs, floats = _named("action", actions_of(action_codec, actions)), codec.floats(rows)
    if codec.masked:
        inputs["action_mask"] = floats[:-1, codec.mask] != 0
    if codec.in_trials:
        inputs["feedback"] = floats[:-1, codec.feedback].copy()
    if actor.state_size or codec.previous_action:
        inputs["state"] = np.hstack([before, floats[:-1, codec.previous]])
        outputs["next_state"] = np.hstack([after, floats[1:, codec.previous]])
    return inputs, outputs


def _named(role: str, leaves: SubspaceArrays) -> Named:
    names = [name_of(role, path) for path in leaves]
    if clashes := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two parts of a space would both be {clashes[0]}. Rename one key.")
    return dict(zip(names, leaves.values(), strict=True))


def _like_those_of_training(policy: Policy, rng: np.random.Generator) -> SubspaceArrays:
    """Vectors have the mean and variance that the policy has seen. The rest fill their spaces."""
    codec, moments, members = policy.spaces.observation, policy.inputs.vector_moments, {}
    used = {image.path for image in codec.images} | {path for path, _, _ in codec.vectors}
    for path in _used_leaves(codec.space, used):
        (leaf := copy.deepcopy(value_at(codec.space, path))).seed(int(rng.integers(2**31)))
        members[path] = np.array([leaf.sample() for _ in range(CHECKED_STEPS)])
    drawn = rng.normal(moments.mean, moments.variance.sqrt(), (CHECKED_STEPS, codec.vector_size))
    for path, leaf, columns in codec.vectors:
        if isinstance(leaf, spaces.Box):
            own = drawn[:, columns.start - codec.vector.start : columns.stop - codec.vector.start]
            values = own.reshape(members[path].shape).clip(leaf.low, leaf.high)
            members[path] = values.astype(np.float32).astype(leaf.dtype)
    return members


def _used_leaves(space: Any, used: set[Any], path: tuple[Any, ...] = ()) -> Iterator[Any]:
    """In the space's own order. The parts left out may be of any kind."""
    if path in used:
        yield path
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _used_leaves(value_at(space, (key,)), used, (*path, key))


def _statistics(factory: EnvFactory) -> dict[str, str]:
    """Of a `NormalizeObservation` that the file cannot stand in for."""
    with closing(factory.make_for_eval()) as env:
        every = (*layers(env), *layers(getattr(env.unwrapped, "vector_env", None)))
        kept = (layer for layer in every if type(layer).__name__ == NormalizeObservation.__name__)
        rms = next(layer for layer in kept if not is_idle(layer)).obs_rms
        return {
            f"NormalizeObservation.{name}": json.dumps(getattr(rms, name).tolist())
            for name in ("mean", "var")
        }


def _serialise(step: Step, inputs: Named, outputs: Named, metadata: dict[str, str]) -> bytes:
    example = tuple(torch.from_numpy(x[:2]) for x in inputs.values())  # 1 would be fixed
    batch = torch.export.Dim("batch")
    try:
        with _quietly():
            program = torch.onnx.export(
                step.eval(),
                example,
                input_names=list(inputs),
                output_names=list(outputs),
                dynamic_shapes=(tuple({0: batch} for _ in example),),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise RunError(f"torch cannot turn this policy into ONNX: {cause}") from None
    assert program is not None
    model: Any = program.model_proto
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    for key, value in metadata.items():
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


def _check(content: bytes, policy: Policy, inputs: Named, outputs: Named) -> str:
    """How far the file is from the policy, relative to any value or range that exceeds 1."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    first, rest = (
        session.run(None, {name: array[steps] for name, array in inputs.items()})
        for steps in (slice(1), slice(1, None))
    )
    errors, tipped = np.zeros(CHECKED_STEPS), np.zeros(CHECKED_STEPS, bool)
    parts = [*policy.spaces.action.parts, None]
    for part, expected, *pieces in zip(parts, outputs.values(), first, rest, strict=False):
        wanted, found = (x.reshape(CHECKED_STEPS, -1) for x in (expected, np.concatenate(pieces)))
        if isinstance(part, Choices):
            tipped |= (found != wanted).any(axis=1)
            continue
        gap = abs(found.astype(float) - wanted) - bool(part and part.rounded)  # near a half
        scale = np.maximum(abs(wanted), part.radius if part else 1).clip(min=1)
        errors = np.maximum(errors, (gap / scale).max(axis=1))
    if tipped.sum() > _MAX_TIES:
        problem = f"chooses otherwise at {tipped.sum()} of {CHECKED_STEPS} steps"
    elif not (difference := float(errors[~tipped].max())) <= TOLERANCE:
        problem = f"differs by {difference:.2g}"
    else:
        return f"at most {difference:.1e}" + ", and in one choice" * int(tipped.sum())
    raise RunError(f"Against the trained policy, the ONNX model {problem}. Nothing was written.")


def _is_left_out(layer: Env) -> bool:
    """Whether it is a wrapper that stands between the environment and the file."""
    transparent = isinstance(layer, _TRANSPARENT) or only_copies(layer) or is_idle(layer)
    return isinstance(layer, gym.Wrapper) and not transparent
