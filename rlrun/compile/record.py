"""Running a function once, to write down its tensor operations as steps.

They are seen below autograd, so the backward pass is among them. A tensor that the function did
not make, such as a weight or an optimizer's state, is read and changed where it lies.

This is the one module that uses torch's private names.
"""

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode_temporarily

from rlrun.compile.graph import Buffer, Formula, Loop, Product, Step, TorchCall, View
from rlrun.compile.kernels import C_TYPES
from rlrun.compile.operations import DECOMPOSITIONS, FORMULAS, REDUCTIONS

_READS_A_VALUE = "it reads a tensor's value, as .item(), float() and `if` do"
_FROM_LISTS = {"tensor", "as_tensor", "asarray", "new_tensor"}
_UNSEEN = {  # what these do would be missing from the steps
    **dict.fromkeys(
        ("numpy", "tolist", "__array__", "__dlpack__"), "it takes a tensor into NumPy or a list"
    ),
    **dict.fromkeys(("item", "__float__", "__int__", "__index__"), _READS_A_VALUE),
    "backward": "it calls backward(), which leaves gradients on the weights",
    "__set__": "it assigns to a tensor's attribute, such as its data or grad",
}
_SHOWN_BY_THE_RESULT = {"self", "size", "dtype", "layout", "device", "memory_format", "out"}
_LARGE_PRODUCT = 2**24  # multiplications

_recorder: ContextVar["_Recorder | None"] = ContextVar("recorder", default=None)


class Untraceable(BaseException):
    """Says what the function does. No `except Exception` in that function may swallow it."""


class Convolves(Untraceable):
    """Its time goes into torch's own kernels, so compiling would gain nothing."""


def record(function: Callable[[], None], *, native: bool, convolutions: bool) -> list[Step]:
    """Unless `native`, every step is left to torch. Every tensor stays as it was before."""
    token = _recorder.set(recorder := _Recorder(native, convolutions))
    try:
        with _Watch(), recorder:
            function()
    finally:
        _recorder.reset(token)
        for storage, before in recorder.changed.items():
            storage.copy_(before)
    return recorder.steps


def is_recording() -> bool:
    return _recorder.get() is not None


def uncompiled(function: Callable[..., None], *arguments: Any, changes: Sequence[Tensor]) -> None:
    """Call `function` in Python, even from compiled code. It `changes` those tensors alone."""
    if (recorder := _recorder.get()) is None:
        return function(*arguments)
    if any(tensor.device.type != "cpu" for tensor in changes):
        raise Untraceable("a part of it has to run in Python, as torch's own optimizers do")
    views, reads, changed = map(recorder.described, (arguments, _tensors(arguments), changes))
    return recorder.steps.append(TorchCall(function, views, {}, [], reads + changed, changed))


def lasting_like(tensor: Tensor) -> Tensor:
    """An empty tensor that a recording does not take for one of its own temporaries."""
    with _pop_mode_temporarily():
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)


class _Watch(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, given = getattr(function, "__name__", ""), [*args, *(kwargs or {}).values()]
        if reason := _UNSEEN.get(name):
            raise Untraceable(reason)
        if name in _FROM_LISTS and any(_lists_a_tensor(value) for value in given):
            raise Untraceable(
                "it makes a tensor from a list of tensors, where torch.stack would do"
            )
        if name == "tensor_split" and len(_tensors(given)) > 1:
            raise Untraceable(_READS_A_VALUE)
        return function(*args, **kwargs or {})


class _Schema:
    def __init__(self, operator: Any) -> None:
        self.name, parameters = operator.overloadpacket.__name__, operator._schema.arguments
        self.in_order = [each.name for each in parameters]
        self.defaults = {each.name: each.default_value for each in parameters}
        self.written = [p.name for p in parameters if p.alias_info and p.alias_info.is_write]
        self.written += [name for name in self.in_order if name.startswith("running_")]  # unmarked
        self.written *= torch.Tag.inplace_view not in operator.tags
        self.decomposition = DECOMPOSITIONS.get(operator.__name__)
        self.formula = FORMULAS.get(self.name.removesuffix("_"), "")
        self.fields = dict.fromkeys(re.findall(r"{(\w+)}", self.formula))
        composite = torch.DispatchKey.CompositeImplicitAutograd
        self.is_composite = operator.has_kernel_for_dispatch_key(composite) and not self.formula
        self.tags, self.is_plain = operator.tags, operator.namespace == "aten"


_schema_of = cache(_Schema)


class _Recorder(TorchDispatchMode):
    def __init__(self, native: bool, convolutions: bool) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.changed: dict[torch.UntypedStorage, torch.UntypedStorage] = {}  # and as it was
        self._buffers: WeakKeyDictionary[torch.UntypedStorage, Buffer] = WeakKeyDictionary()
        self._arrays: set[torch.UntypedStorage] = set()  # from NumPy, during the call
        self._native, self._convolutions = native, convolutions

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operation would import Dynamo, which takes over a second

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        schema, kwargs = _schema_of(operator), kwargs or {}
        given = dict(zip(schema.in_order, args, strict=False)) | kwargs
        named = schema.defaults | given
        self._check(schema, named)
        if schema.is_composite:  # autograd opens most of these, but not inside a decomposition
            with self:
                return operator.decompose(*args, **kwargs)
        if schema.name == "lift_fresh":  # `torch.tensor` gives a new one at each call
            if not (storage := args[0].untyped_storage()).resizable():
                self._arrays.add(storage)
                return args[0]
            with self:
                return args[0].clone()
        if schema.decomposition and self._native:
            with self:
                if (made := schema.decomposition(*named.values())) is not NotImplemented:
                    return made
        reads = [self._view(x) for value in given.values() for x in _tensors(value)]
        changed = [self._view(x) for name in schema.written for x in _tensors(named[name])]
        for view in changed:
            if view.buffer and (own := view.buffer.storage) is not None and own not in self.changed:
                if own in self._arrays:
                    raise Untraceable("it changes a NumPy array through a tensor")
                self.changed[own] = own.clone()
        made = operator(*args, **kwargs)
        results = [self._if_new(x) for x in (made if isinstance(made, list | tuple) else [made])]
        writes = [view for view in (*results, *changed) if view and 0 not in view.shape]
        if writes and "empty" not in schema.name:
            known = self._native and all(view.dtype in C_TYPES for view in reads + writes)
            views = {name: self.described(value) for name, value in given.items()}
            if not (steps := known and _native(schema, schema.defaults | views, named, writes[0])):
                arguments = [*views.values()][: len(args)], {key: views[key] for key in kwargs}
                steps = [TorchCall(operator._op, *arguments, results, reads, changed)]
            self.steps += steps
        return made

    def _check(self, schema: _Schema, named: dict[str, Any]) -> None:
        if not schema.is_plain:
            raise Untraceable(f"it uses {schema.name}, which is not a plain operation of torch")
        if schema.name == "convolution" and not self._convolutions:
            raise Convolves("it has convolutions")
        if torch.Tag.data_dependent_output in schema.tags:
            raise Untraceable(_READS_A_VALUE)
        if torch.Tag.nondeterministic_seeded in schema.tags and named.get("dropout_p") != 0:
            raise Untraceable("it draws random numbers")
        masked = any(index.dtype == torch.bool for index in _tensors(named.get("indices")))
        if torch.Tag.dynamic_output_shape in schema.tags and (masked or schema.name != "index"):
            raise Untraceable("a shape in it depends on values, as with a mask for an index")

    def _view(self, tensor: Tensor) -> View:
        lazy = tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor()
        if lazy or tensor.layout != torch.strided:
            raise Untraceable("it has a tensor that is sparse, or not held in plain memory")
        storage = tensor.untyped_storage()
        if (buffer := self._buffers.get(storage)) is None:
            buffer = self._buffers[storage] = Buffer(0, storage)
        buffer.size = max(buffer.size, storage.nbytes())
        offset = int(tensor.storage_offset())
        return View(buffer, offset, tuple(tensor.shape), tensor.stride(), tensor.dtype)

    def _if_new(self, result: Any) -> View | None:
        if not isinstance(result, Tensor) or result.untyped_storage() in self._buffers:
            return None
        self._buffers[result.untyped_storage()] = Buffer(0)
        return self._view(result)

    def described(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [*map(self.described, value)]
        return self._view(value) if isinstance(value, Tensor) else value


def _tensors(value: Any) -> list[Tensor]:
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if isinstance(each, Tensor)]


def _lists_a_tensor(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else ()
    return any(isinstance(item, Tensor) or _lists_a_tensor(item) for item in items)


def _native(schema: _Schema, views: dict[str, Any], named: dict[str, Any], out: View) -> list[Step]:
    """The steps that do this operation without torch, if there are any."""
    if schema.name in ("mm", "bmm") and out.dtype == torch.float32:
        return _product(out, views["self"], views["mat2"])
    if schema.name == "sum" or (schema.name in REDUCTIONS and out.dtype.is_floating_point):
        source = views["self"]
        axes = [axis % max(len(source.shape), 1) for axis in views.get("dim") or ()]
        reduced = [axis in axes or not axes for axis in range(len(source.shape))]
        own = iter(out.strides)
        strides = [0 if gone and not views.get("keepdim") else next(own) for gone in reduced]
        shape = [1 if gone else size for gone, size in zip(reduced, source.shape, strict=True)]
        out = out._replace(shape=tuple(shape), strides=tuple(strides))
        return _reduction(out, source.shape, schema.name, "{x}", x=source)
    if schema.name == "arange" and "start" not in views:
        return [_loop(out, "{x}", out.dtype, {"x": View(None, 0, out.shape, (1,), torch.int64)})]
    rest = views.keys() - schema.fields - _SHOWN_BY_THE_RESULT
    if not schema.formula or any(views[key] not in (schema.defaults[key], False) for key in rest):
        return []
    operands = {name: views[name] for name in schema.fields}
    if any(type(x) is int and abs(x) > 2**53 for x in operands.values()):  # no double holds it
        return []
    dtype = out.dtype
    if "other" in operands and "condition" not in operands and schema.name != "div":
        dtype = torch.result_type(named["self"], named["other"])
    elif schema.name.startswith("logical_not"):
        dtype = named["self"].dtype
    return [_loop(out, schema.formula, dtype, operands)]


def _loop(
    out: View,
    text: str,
    dtype: torch.dtype,
    operands: dict[str, Any],
    shape: Sequence[int] | None = None,
) -> Loop:
    shape = out.shape if shape is None else shape
    operands = {k: x.expanded(shape) if isinstance(x, View) else x for k, x in operands.items()}
    return Loop(out.expanded(shape), Formula(text, operands, dtype, out.dtype))


def _reduction(out: View, shape: Sequence[int], kind: str, text: str, **views: View) -> list[Step]:
    """`out` has size 1 wherever `shape` is reduced."""
    loop = _loop(out, text, out.dtype, views, shape)
    if out.shape == tuple(shape):
        return [loop]
    loop.reduction = kind
    return [_loop(out, REDUCTIONS[kind][0], out.dtype, {}), loop]


def _product(out: View, left: View, right: View) -> list[Step]:
    if len(out.shape) == 2:
        out, left, right = (_with_axis(view, 0) for view in (out, left, right))
    (batch, rows, depth), columns = left.shape, out.shape[2]
    if min(rows, depth, columns) <= 1 or (rows <= 4 and right.strides[1] == 1):
        shape = batch, rows, depth, columns
        a, b = _with_axis(left, 3), _with_axis(right, 1)
        return _reduction(_with_axis(out, 2), shape, "sum", "{a} * {b}", a=a, b=b)
    if torch.get_num_threads() > 2 and batch * rows * depth * columns >= _LARGE_PRODUCT:
        return []
    return [Product(out, left, right)]


def _with_axis(view: View, at: int) -> View:
    shape, strides = view.shape, view.strides
    return view._replace(
        shape=(*shape[:at], 1, *shape[at:]), strides=(*strides[:at], 0, *strides[at:])
    )
