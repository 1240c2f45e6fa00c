"""One step of acting, from raw observations to the environment's actions, all in torch.

The codecs in `rlrun.envs` do this work in NumPy, which an exporter cannot follow.
"""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlrun.envs.spaces.actions import Choices, Continuous
from rlrun.envs.spaces.arrays import name_of
from rlrun.envs.spaces.nested import Path, Subspace, subspaces, value_at
from rlrun.envs.spaces.observations import Image, ObservationCodec
from rlrun.errors import InputError
from rlrun.nets.policy import Policy
from rlrun.types import Array


class Step(nn.Module):
    """Tensors in the order of `input_names` -> tensors in the order of `output_names`.

    Each has a batch dimension first. The state is the memory and then the previous action.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.codec, self.actions = policy.spaces.observation, policy.spaces.action
        self.policy = copy.deepcopy(policy).eval()
        self.policy.inputs.codec = _all_floats(self.codec)
        self.state_size = policy.state_size + self.actions.n_features * self.codec.previous_action

        used = {image.path for image in self.codec.images}
        used |= {path for path, _, _ in self.codec.vectors}
        self.seen = list(_used_leaves(self.codec.space, used))
        self.action_paths = [path for path, _ in subspaces(self.actions.space, "action")]
        self.input_names = [name_of("observation", path) for path in self.seen]
        self.input_names += ["action_mask"] * self.codec.masked
        self.input_names += ["feedback"] * self.codec.in_trials + ["state"] * bool(self.state_size)
        self.output_names = [name_of("action", path) for path in self.action_paths]
        self.output_names += ["next_state"] * bool(self.state_size)
        names = self.input_names + self.output_names
        if clashes := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two parts of a space would both be {clashes[0]}. Rename one key.")

    def feed(self, observation: Mapping[Path, Array], row: Array, state: Array) -> list[Array]:
        """The inputs, as a batch of one, for an observation's leaves, its row and a memory."""
        inputs = []
        for path in self.seen:
            leaf = value_at(self.codec.space, path)
            dtype = np.float32 if leaf.dtype.kind == "f" else leaf.dtype
            inputs.append(np.array(observation[path], dtype).reshape(1, *leaf.shape))
        if self.codec.masked:
            inputs.append(self.codec.floats(row)[:, self.codec.mask] != 0)
        if self.codec.in_trials:
            inputs.append(self.codec.floats(row)[:, self.codec.feedback].copy())
        if self.state_size:
            inputs.append(self.state(row, state))
        return inputs

    def state(self, row: Array, memory: Array) -> Array:
        return np.concatenate([memory, self.codec.floats(row)[:, self.codec.previous]], axis=1)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.seen, inputs, strict=False))
        batch = inputs[0].shape[0]
        state = inputs[-1] if self.state_size else torch.zeros(batch, 0)
        memory, previous = state[:, : self.policy.state_size], state[:, self.policy.state_size :]

        images = self.codec.images
        row = [_pixels(image, given[image.path]) for image in images if not image.in_bytes]
        if self.codec.masked:
            row.append(inputs[len(self.seen)].float())
        row += [_flat(leaf, given[path]) for path, leaf, _ in self.codec.vectors]
        row += [previous] * self.codec.previous_action
        if self.codec.in_trials:
            row.append(inputs[self.input_names.index("feedback")])
        row += [_pixels(image, given[image.path]) / 255 for image in images if image.in_bytes]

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


def _used_leaves(space: Any, used: set[Path], path: Path = ()) -> Iterator[Path]:
    """In the space's own order. The parts left out may be of any kind."""
    if path in used:
        yield path
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _used_leaves(value_at(space, (key,)), used, (*path, key))


def _all_floats(codec: ObservationCodec) -> ObservationCodec:
    """The layout with byte images moved to the end, as floats: ONNX cannot view bytes as floats."""
    result, shift = copy.copy(codec), codec.vector.stop
    result.n_bytes = 0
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
    counts = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec).astype(np.int64)
    start = torch.tensor(np.ravel(leaf.start).astype(np.int64))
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
