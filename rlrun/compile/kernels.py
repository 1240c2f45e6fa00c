"""Writing a loop as C++. Addresses and coefficients are its arguments, and shapes are fixed."""

import torch

from rlrun.compile.graph import Formula, Loop, Operand, View
from rlrun.compile.operations import REDUCTIONS

C_TYPES = {
    torch.float32: "float",
    torch.float64: "double",
    torch.int64: "long long",
    torch.int32: "int",
    torch.uint8: "unsigned char",
    torch.bool: "bool",
}
_LONG_SUM = 4096  # terms, beyond which they are added in double precision


class Kernel:
    def __init__(self, loop: Loop) -> None:
        self.arguments: list[View | float] = []
        self._before: list[str] = []  # the loops
        self._inside: list[str] = []
        self._names: dict[object, str] = {}
        self._views: list[View] = []
        self._out = self._element(loop.out)
        self._value = self._evaluate(loop.formula)
        self.body = self._loops(loop)

    def _evaluate(self, operand: Operand) -> str:
        """The name of a variable that holds its value."""
        if isinstance(operand, int) and abs(operand) <= 2:  # surely no setting of the user's
            return str(int(operand))
        key = operand if isinstance(operand, Formula | View) else object()
        if key in self._names:
            return self._names[key]
        lines = self._inside
        if isinstance(operand, Formula):
            kind = C_TYPES[operand.dtype]
            names = {k: f"({kind}){self._evaluate(x)}" for k, x in operand.operands.items()}
            text = operand.text.replace("T(", f"({kind})(").format_map(names)
            value = f"({C_TYPES[operand.result]})({text})"
        elif isinstance(operand, View):
            value, lines = self._element(operand), lines if any(operand.strides) else self._before
        else:
            value, lines = f"arguments[{len(self.arguments)}].number", self._before
            self.arguments.append(operand)
        self._names[key] = name = f"x{len(self._names)}"
        lines.append(f"const auto {name} = {value};")
        return name

    def _element(self, view: View) -> str:
        """Its index is filled in later, once the order of the loops is known."""
        index = f"{{{len(self._views)}}}"
        self._views.append(view)
        if view.buffer is None:
            return f"({view.offset} + {index})"
        kind = C_TYPES[torch.uint8 if view.dtype == torch.bool else view.dtype]
        number = len(self.arguments)
        self._before.append(f"auto* p{number} = ({kind}*)arguments[{number}].address;")
        self.arguments.append(view)
        return f"p{number}[{index}]"

    def _axes(self, loop: Loop) -> list[tuple[int, tuple[int, ...]]]:
        """The size and every view's stride, outermost first. Axes that run on are joined."""
        by_axis = zip(*(view.strides for view in self._views), strict=True)
        axes = [*zip(loop.out.shape, by_axis, strict=True)]
        axes.sort(key=lambda axis: -max(axis[1]) if loop.reduction else -axis[1][0])
        joined = axes[:1]
        for size, strides in axes[1:]:
            outer_size, outer = joined[-1]
            if outer == tuple(size * stride for stride in strides):
                joined[-1] = outer_size * size, strides
            else:
                joined.append((size, strides))
        return joined or [(1, (0,) * len(self._views))]

    def _loops(self, loop: Loop) -> str:
        axes, out, kind = self._axes(loop), self._out, C_TYPES[loop.out.dtype]
        *outer, inner = (f"for (long i{n} = 0; i{n} < {a[0]}; ++i{n})" for n, a in enumerate(axes))
        start, pragma, end = [], ["#pragma omp simd"], []
        if not loop.reduction:
            last = f"{out} = {self._value};"
        elif axes[-1][1][0]:
            combined = REDUCTIONS[loop.reduction][1]
            last = f"const {kind} total = {out}, term = {self._value}; {out} = {combined};"
        else:  # the innermost loop gives one total
            kind = "double" if axes[-1][0] > _LONG_SUM else kind
            start, end = [f"{kind} total = {out};"], [f"{out} = total;"]
            pragma = ["#pragma omp simd reduction(+ : total)"] * (loop.reduction == "sum")
            last = f"const {kind} term = {self._value}; total = {REDUCTIONS[loop.reduction][1]};"
        lines = [*self._before, *outer, "{{", *start, *pragma, inner, "{{", *self._inside, last]
        indices = (
            " + ".join(f"i{n} * {s[view]}" for n, (_, s) in enumerate(axes) if s[view]) or "0"
            for view in range(len(self._views))
        )
        return "\n".join([*lines, "}}", *end, "}}"]).format(*(f"({index})" for index in indices))
