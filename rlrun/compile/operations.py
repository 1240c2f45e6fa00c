"""Torch's operations in simpler terms. Any that is not here is left to torch itself.

Names are those of torch's schemas. The tests hold each entry to torch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_NORMAL_CDF = "(1 + erf({self} * T(0.7071067811865476))) / 2"

# For one element, in C++. T is the type of the operands.
FORMULAS = {
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros", "zero"), "0"),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), "1"),
    **dict.fromkeys(("full", "full_like", "new_full"), "{fill_value}"),
    **dict.fromkeys(("clone", "_to_copy"), "{self}"),
    "fill": "{value}",
    "scalar_tensor": "{s}",
    "copy": "{src}",
    "add": "{self} + {alpha} * {other}",
    "sub": "{self} - {alpha} * {other}",
    "rsub": "{other} - {alpha} * {self}",
    "mul": "{self} * {other}",
    "div": "{self} / {other}",
    "neg": "-{self}",
    "abs": "{self} < 0 ? -{self} : {self}",
    "sgn": "({self} > 0) - ({self} < 0)",
    "reciprocal": "1 / {self}",
    "lerp": "{self} + {weight} * ({end} - {self})",
    "pow": "pow({self}, {exponent})",
    **{name: f"{name}({{self}})" for name in ("exp", "expm1", "log", "log1p", "sqrt", "erf")},
    **{name: f"{name}({{self}})" for name in ("sin", "cos", "tanh", "atanh", "sigmoid")},
    "rsqrt": "1 / sqrt({self})",
    "maximum": "maximum({self}, {other})",
    "minimum": "minimum({self}, {other})",
    "clamp_min": "maximum({self}, {min})",
    "clamp_max": "minimum({self}, {max})",
    "where": "{condition} ? {self} : {other}",
    "masked_fill": "{mask} ? {value} : {self}",
    "hardshrink": "({self} >= -{lambd}) & ({self} <= {lambd}) ? 0 : {self}",
    "eq": "{self} == {other}",
    "ne": "{self} != {other}",
    "lt": "{self} < {other}",
    "le": "{self} <= {other}",
    "gt": "{self} > {other}",
    "ge": "{self} >= {other}",
    "logical_and": "({self} != 0) & ({other} != 0)",
    "logical_or": "({self} != 0) | ({other} != 0)",
    "logical_not": "{self} == 0",
    "bitwise_and": "{self} & {other}",
    "bitwise_or": "{self} | {other}",
    "bitwise_not": "inverted({self})",
    "relu": "maximum({self}, T(0))",
    "threshold_backward": "{self} <= {threshold} ? 0 : {grad_output}",
    "tanh_backward": "{grad_output} * (1 - {output} * {output})",
    "sigmoid_backward": "{grad_output} * {output} * (1 - {output})",
    "leaky_relu": "{self} > 0 ? {self} : {self} * {negative_slope}",
    "leaky_relu_backward": "{grad_output} * ({self} > 0 ? 1 : {negative_slope})",
    "elu": "{scale} * ({self} > 0 ? {self} : {alpha} * expm1({self} * {input_scale}))",
    "elu_backward": "{grad_output} * {scale} * ({self_or_result} > 0 ? 1 : "
    "{alpha} * {input_scale} * exp({self_or_result} * {input_scale}))",
    "silu": "{self} * sigmoid({self})",
    "silu_backward": "{grad_output} * sigmoid({self}) * (1 + {self} * (1 - sigmoid({self})))",
    "gelu": f"{{self}} * {_NORMAL_CDF}",
    "gelu_backward": f"{{grad_output}} * ({_NORMAL_CDF} + "
    "{self} * exp(-{self} * {self} / 2) * T(0.3989422804014327))",
    "softplus": "{self} * {beta} > {threshold} ? {self} : log1p(exp({self} * {beta})) / {beta}",
    "softplus_backward": "{grad_output} * "
    "({self} * {beta} > {threshold} ? 1 : sigmoid({self} * {beta}))",
}

# The value to start from, and how `total` takes in a `term`.
REDUCTIONS = {
    "sum": ("0", "total + term"),
    "amax": ("-__builtin_inf()", "maximum(total, term)"),
    "amin": ("__builtin_inf()", "minimum(total, term)"),
}

# Each takes the operation's arguments in order, and may return NotImplemented.
DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}


def _decomposes(*names: str) -> Callable[[Callable[..., Any]], None]:
    return lambda function: DECOMPOSITIONS.update(dict.fromkeys(names, function))


@_decomposes("addmm.default", "baddbmm.default")
def _affine(bias: Tensor, left: Tensor, right: Tensor, beta: float, alpha: float) -> Any:
    product = torch.mm if left.dim() == 2 else torch.bmm
    return product(left, right) + bias if beta == alpha == 1 else NotImplemented


@_decomposes("dot.default")
def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dtype=a.dtype)


@_decomposes("pow.Tensor_Scalar")
def _power(x: Tensor, exponent: float) -> Any:
    if exponent not in (1, 2) or not x.is_floating_point():
        return NotImplemented
    return x * x if exponent == 2 else x.clone()


@_decomposes("clamp.default", "clamp.Tensor")
def _clamp(x: Tensor, low: Any, high: Any) -> Tensor:
    x = x if low is None else x.clamp_min(low)
    return x if high is None else x.clamp_max(high)


@_decomposes("mean.default", "mean.dim")
def _mean(x: Tensor, *rest: Any) -> Tensor:
    *axes, dtype = rest
    total = x.sum(*axes, dtype=dtype)
    return total / (x.numel() // max(total.numel(), 1))


@_decomposes("linalg_vector_norm.default")
def _norm(x: Tensor, order: float, axes: Any, keep: bool, dtype: Any) -> Any:
    return (x * x).sum(axes, keep).sqrt() if order == 2 and not dtype else NotImplemented


@_decomposes("stack.default")
def _stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return torch.cat([part.unsqueeze(axis) for part in parts], axis)


@_decomposes("cat.default")
def _cat(parts: Sequence[Tensor], axis: int) -> Any:
    if len({(part.dim(), part.dtype) for part in parts}) > 1:
        return NotImplemented
    shape, sizes = [*parts[0].shape], [part.shape[axis] for part in parts]
    shape[axis] = sum(sizes)
    whole = parts[0].new_empty(shape)
    for place, part in zip(whole.split_with_sizes(sizes, axis), parts, strict=True):
        place.copy_(part)
    return whole


@_decomposes("select_backward.default")
def _among_zeros(part: Tensor, shape: Sequence[int], axis: int, index: int) -> Tensor:
    whole = part.new_zeros(shape)
    whole.select(axis, index).copy_(part)
    return whole


@_decomposes("slice_backward.default")
def _slice_among_zeros(part: Tensor, shape: Sequence[int], *where: int) -> Tensor:
    whole = part.new_zeros(shape)
    torch.ops.aten.slice.Tensor(whole, *where).copy_(part)
    return whole


def _positions(x: Tensor, axis: int) -> Tensor:
    """0, 1, 2... along that axis."""
    return torch.arange(x.shape[axis]).view(-1, *[1] * (x.dim() - 1 - axis % x.dim()))


def _picks_one(x: Tensor, axis: int, index: Tensor) -> bool:
    return x.is_floating_point() and x.dim() > 0 and index.shape == x.narrow(axis, 0, 1).shape


@_decomposes("gather.default")
def _gather(x: Tensor, axis: int, index: Tensor, sparse_grad: bool) -> Any:
    if not _picks_one(x, axis, index):
        return NotImplemented
    return x.masked_fill(_positions(x, axis) != index, 0).sum(axis, keepdim=True)


@_decomposes("scatter_add.default")
def _scatter_add(x: Tensor, axis: int, index: Tensor, source: Tensor) -> Any:
    if not _picks_one(x, axis, index) or source.shape != index.shape:
        return NotImplemented
    return torch.where(_positions(x, axis) == index, x + source, x)


@_decomposes("argmax.default")
def _argmax(x: Tensor, axis: int | None, keep: bool) -> Any:
    if axis is None or not x.dim() or not x.is_floating_point():
        return NotImplemented
    best = (x == x.amax(axis, keepdim=True)) | (x != x)
    positions = _positions(x, axis).double().expand_as(x)
    return positions.masked_fill(~best, torch.inf).amin(axis, keep).long()


@_decomposes("_log_softmax.default")
def _log_softmax(x: Tensor, axis: int, half_to_float: bool) -> Tensor:
    shifted = x - x.amax(axis, keepdim=True)
    return shifted - shifted.exp().sum(axis, keepdim=True).log()


@_decomposes("_log_softmax_backward_data.default")
def _log_softmax_backward(grad: Tensor, output: Tensor, axis: int, dtype: Any) -> Tensor:
    return grad - output.exp() * grad.sum(axis, keepdim=True)


@_decomposes("native_layer_norm.default")
def _layer_norm(x: Tensor, shape: Sequence[int], weight: Any, bias: Any, eps: float) -> Any:
    if weight is None or bias is None or len(shape) != 1:
        return NotImplemented
    mean = x.mean(-1, keepdim=True)
    scale = ((x - mean).square().mean(-1, keepdim=True) + eps).rsqrt()
    return (x - mean) * scale * weight + bias, mean, scale


@_decomposes("native_layer_norm_backward.default")
def _layer_norm_backward(
    grad: Tensor, x: Tensor, shape: Sequence[int], mean: Tensor, scale: Tensor, *rest: Any
) -> Any:
    weight, bias, wanted = rest
    if weight is None or bias is None or len(shape) != 1:
        return NotImplemented
    normal, inner = (x - mean) * scale, grad * weight
    along = inner.mean(-1, keepdim=True) + normal * (inner * normal).mean(-1, keepdim=True)
    grads = (inner - along) * scale, (grad * normal).sum_to_size(shape), grad.sum_to_size(shape)
    return tuple(each.clone() if want else None for each, want in zip(grads, wanted, strict=True))
