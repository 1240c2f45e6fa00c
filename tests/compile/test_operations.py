"""Every operation that is compiled gives what torch does."""

import math
import random

import pytest
import torch
from torch.nn import functional as F

from rlrun.compile import Compiler, compiled, compiling, native
from rlrun.compile import record as recording
from rlrun.compile.graph import Product, TorchCall
from rlrun.compile.operations import DECOMPOSITIONS, FORMULAS


def both_ways(function, *arguments):
    """What it gives compiled, and then eagerly. Other arguments were traced first."""
    with compiling(Compiler(required=True)):
        compiled(function)(*(torch.ones_like(x) for x in arguments))
        return compiled(function)(*(x.clone() for x in arguments)), function(*arguments)


def joined(tensors):
    return torch.cat([tensor.double().flatten() for tensor in tensors])


UNARY = [
    *(torch.neg, torch.abs, torch.exp, torch.expm1, torch.erf, torch.sin, torch.cos, torch.tanh),
    *(torch.sigmoid, F.relu, F.leaky_relu, F.elu, F.silu, F.gelu, F.softplus, F.hardshrink),
]
OF_POSITIVES = [torch.log, torch.log1p, torch.sqrt, torch.rsqrt, torch.reciprocal, torch.atanh]


def differentiable(x, y):
    """Both are [3, 4, 5]."""
    weight, bias, choice = y[0, 0], y[1, 1], y.detach().argmax(-1, keepdim=True)
    return [
        *(function(x) for function in UNARY if function is not F.hardshrink),
        *(function(x.sigmoid()) for function in OF_POSITIVES),
        *(x + y[0], x.sub(y, alpha=3), 2.5 - x, x * y[:, :1], x / y.exp(), x.lerp(y, 0.3)),
        *(x**2, x**1, x.abs() ** 1.5, 0.9**x, x.maximum(y), x.minimum(y), x.where(y > 0, y)),
        *(x.clamp(-0.5, 0.7), x.clamp(max=y[0, 0, 0].detach()), x.masked_fill(y < 0, 7.0)),
        *(x.sum(), x.sum((0, 2)), x.mean(), x.mean(1, keepdim=True), x.amax(0), x.amin(-1)),
        *(x.norm(), x.flatten() @ y.flatten(), x.log_softmax(1), x.gather(-1, choice)),
        *(torch.stack([x, y], 1), torch.cat([x[:, :1], y], 1), x[1], x[:, 1::2].mT.clone()),
        *(F.layer_norm(x, [5], weight, bias), F.linear(x, y[0], y[0, :, 0].contiguous())),
        *(torch.baddbmm(x[:, :, :1], x, y.mT), x.double()),
    ]


def everything(x, y):
    x, y = x.detach().requires_grad_(), y.detach().requires_grad_()
    outputs = differentiable(x, y)
    grads = [torch.autograd.grad(each.sin().sum(), (x, y), allow_unused=True) for each in outputs]
    x, y = x.detach(), y.detach()
    a, b, whole = x > 0, y >= 0, (3 * x).long()
    others = [
        *(F.hardshrink(x), a & b, a | b, ~a, ~whole, whole * 7 + 1, x <= y, x != x.relu(), a == b),
        *(a.logical_and(y), a.logical_or(b), x.relu().logical_not(), x.argmax(1), whole / 4),
        *(torch.zeros(2), torch.ones(2), torch.full((2,), 0.3), torch.tensor([1.5, 2]).add_(1)),
        *(torch.zeros_like(x), torch.full_like(x, 3), x.new_ones(2), x.new_full((2,), 0.1)),
        *(x.clone().zero_(), x.clone().fill_(0.7), x[:0].sum(0), torch.arange(4)),
    ]
    return joined([*outputs, *(g for pair in grads for g in pair if g is not None), *others])


def test_each_operation_and_its_gradient():
    torch.manual_seed(0)
    torch.testing.assert_close(
        *both_ways(everything, *torch.randn(2, 3, 4, 5)), rtol=2e-5, atol=2e-5
    )


def test_that_covers_the_tables_and_leaves_nothing_to_torch(monkeypatch):
    seen, schema_of = set(), recording._schema_of
    monkeypatch.setattr(recording, "_schema_of", lambda op: seen.add(op.__name__) or schema_of(op))
    steps = recording.record(
        lambda: everything(*torch.ones(2, 3, 4, 5)), native=True, convolutions=False
    )
    assert [step.operator for step in steps if isinstance(step, TorchCall)] == []
    assert DECOMPOSITIONS.keys() - seen == set()
    assert FORMULAS.keys() - {name.partition(".")[0].removesuffix("_") for name in seen} == set()


def test_activations_are_precise_over_all_floats():
    sizes = torch.cat([torch.logspace(-30, 30, 3001), torch.linspace(0, 100, 10_001)])
    x = torch.cat([sizes, -sizes, torch.tensor([math.inf, -math.inf, math.nan])])
    functions = torch.exp, torch.expm1, torch.tanh, torch.sigmoid, torch.erf, F.relu
    ours, _ = both_ways(lambda x: torch.stack([function(x) for function in functions]), x)
    exact = torch.stack([function(x.double()) for function in functions]).float()
    torch.testing.assert_close(ours, exact, rtol=2e-6, atol=3e-38, equal_nan=True)


def test_positions_count_on_through_both_halves_of_a_long_loop():
    ours, theirs = both_ways(lambda x: torch.arange(len(x)) + x, torch.zeros(40_000))
    assert ours.equal(theirs)


def test_what_has_no_formula_is_left_to_torch():
    def function(x, image):
        x = x.detach().requires_grad_()
        picked = x[x.detach().argsort(0)[:, 0]].cumsum(0).softmax(1) + x.var(0)
        seen = F.max_pool2d(F.conv2d(image, x.view(1, 1, 3, 4)), 2)
        (grad,) = torch.autograd.grad(picked.square().sum() + seen.sum(), x)
        return joined(
            [grad, picked, F.gelu(x, approximate="tanh"), x.div(0.3, rounding_mode="floor")]
        )

    torch.manual_seed(0)
    results = both_ways(function, torch.randn(3, 4), torch.randn(2, 1, 6, 7))
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-5)


def test_products_of_any_shape_and_layout():
    draw, pairs = random.Random(0), []
    torch.manual_seed(0)

    def matrix(*shape):
        turned = torch.randn(shape[0], shape[2], shape[1]).mT
        return draw.choice([torch.randn(shape), turned, turned[:1].expand(shape)])

    for _ in range(60):
        rows, depth, columns = (draw.choice([5, 6, 7, 16, 17, 33, 64, 130, 300]) for _ in range(3))
        batch = draw.choice([1, 1, 2, 3])
        pairs.append((matrix(batch, rows, depth), matrix(batch, depth, columns)))
    outputs = []
    steps = recording.record(
        lambda: outputs.extend(a @ b for a, b in pairs), native=True, convolutions=False
    )
    assert sum(isinstance(step, Product) for step in steps) == len(pairs)
    ours, _ = both_ways(lambda _: joined(a @ b for a, b in pairs), torch.zeros(1))
    exact = joined(a.double() @ b.double() for a, b in pairs)
    torch.testing.assert_close(ours, exact, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 2, 3))])
def test_random_programs_that_change_views_in_place(seed, monkeypatch):
    """Fusing loops, sharing memory and halving steps must keep the order of reads and writes."""
    monkeypatch.setattr(native, "_SHARED_LOOP", 16 + seed % 2)
    torch.manual_seed(seed)
    start = torch.randn(40, 2, 4, 4)

    def program(draw, kept):
        tensors = [*kept]

        def pick():
            x = draw.choice(tensors[-3:] + tensors[:2])
            return draw.choice([x, x, x, x.T])

        for _ in range(12):
            a, b = pick(), pick()
            match draw.randrange(8):
                case 0 | 1:
                    tensors.append(a * 0.5 + b)
                case 2:
                    tensors.append(a.sin() - b.sum(draw.randrange(2)))
                case 3:
                    a.copy_(b.cos())
                case 4:
                    a.mul_(0.9).add_(b.sin())
                case 5:
                    a[draw.randrange(4)].add_(b[0].cos())
                case 6:
                    tensors.append((a @ b).sin())
                case 7:
                    tensors.append(torch.cat([a[:1].neg(), b[1:]]))
        return tensors[-1]

    def all_programs(state):
        return torch.stack([program(random.Random(40 * seed + i), x) for i, x in enumerate(state)])

    ours, theirs = start.clone(), start.clone()
    with compiling(Compiler(required=True)):
        result = compiled(lambda _: all_programs(ours))(torch.zeros(1))
    torch.testing.assert_close([result, ours], [all_programs(theirs), theirs], rtol=1e-4, atol=1e-4)
