import pytest
import torch

from rlrun.maths.optimization import (
    conjugate_gradient,
    flatten,
    line_search,
    minimise,
    natural_step,
    scheduled,
    shaped_like,
)


def problem(size=6):
    generator = torch.Generator().manual_seed(0)
    root = torch.randn(size, size, generator=generator, dtype=torch.float64)
    b = torch.randn(size, generator=generator, dtype=torch.float64)
    return root @ root.T + torch.eye(size), b


@pytest.mark.parametrize("scale", [1.0, 1e-8])
def test_conjugate_gradient_equals_a_dense_solve_at_any_scale(scale):
    a, b = problem()
    x = conjugate_gradient(lambda v: a @ v, scale * b, 20)
    torch.testing.assert_close(x / scale, torch.linalg.solve(a, b), rtol=1e-4, atol=1e-5)


def test_the_natural_step_reaches_the_edge_of_the_region():
    a, b = problem()
    step = natural_step(lambda v: a @ v, b, 0.01, 20)
    assert float(step @ a @ step / 2) == pytest.approx(0.01)
    assert not natural_step(lambda v: a @ v, 0 * b, 0.01, 20).any()


def test_backtracking_takes_the_first_scale_that_is_accepted():
    for tries, scale in (3, 0.25), (2, 0):
        x = torch.zeros(1)
        assert line_search([x], torch.ones(1), lambda x=x: x < 0.3, 0.5, tries) == scale
        assert x == scale


def test_lbfgs_finds_the_minimum_of_a_quadratic():
    a, b = problem()
    x = torch.zeros_like(b, requires_grad=True)
    minimise(lambda: x @ a @ x / 2 - b @ x, [x], 50)
    torch.testing.assert_close(x.detach(), torch.linalg.solve(a, b), rtol=1e-3, atol=1e-4)


def test_lbfgs_keeps_its_best_finite_point_when_the_loss_overflows():
    x = torch.zeros((), requires_grad=True)
    lowest = minimise(lambda: -x.exp(), [x], 50)
    assert -torch.inf < lowest < -1
    assert lowest == -x.exp().item()


@pytest.mark.parametrize(
    ("schedule", "values"),
    [("constant", [2, 2, 2]), ("linear", [2, 4 / 3, 0]), ("cosine", [2, 1.5, 0])],
)
def test_schedules(schedule, values):
    assert [scheduled(2, schedule, progress) for progress in (0, 1 / 3, 1)] == pytest.approx(values)


def test_a_vector_or_a_stack_of_them_is_viewed_as_the_parameters():
    parameters = [torch.arange(6.0).reshape(2, 3), torch.tensor(6.0), torch.tensor([7.0, 8.0])]
    vector = flatten(parameters)
    assert vector.tolist() == list(range(9))
    torch.testing.assert_close(shaped_like(parameters, vector), parameters)

    stack = torch.stack([vector, vector])
    views = shaped_like(parameters, stack)
    stack[1] *= -1
    torch.testing.assert_close(views, [torch.stack([each, -each]) for each in parameters])
