import numpy as np
import pytest
import torch

from rlrun.algos.reps import Dual
from tests.support import assembled, column, train
from tests.toys import toy


@pytest.fixture
def reps_and_dual():
    words = [
        "algo=reps",
        "env=cartpole",
        "batch_size=400",
        "algo.n_features=8",
        "algo.max_kl_step=0.1",
    ]
    with assembled(*words, "algo.dual_iterations=200") as (reps, sampler, _):
        yield reps, reps.dual(sampler.collect(reps.policy.actor(), reps.batch_size))


def test_the_dual_and_its_gradient_against_finite_differences(reps_and_dual):
    _, dual = reps_and_dual
    reward, change, share = (tensor.numpy() for tensor in dual[:3])

    def plainly(x):
        eta, v = x[0], x[1:]
        weights = np.exp((reward + change @ v) / eta)
        return (
            eta * dual.epsilon
            - np.average(change @ v, weights=share)
            + eta * np.log(share @ weights)
        )

    x = np.concatenate([[2.0], np.random.default_rng(0).normal(size=change.shape[1])])
    point = torch.tensor(x, requires_grad=True)
    value = dual(point[0], point[1:])
    value.backward()
    slopes = [(plainly(x + h) - plainly(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    assert value.item() == pytest.approx(plainly(x))
    np.testing.assert_allclose(point.grad, slopes, atol=1e-7)


def test_the_solution_meets_the_primal_constraints_and_earns_more(reps_and_dual):
    reps, dual = reps_and_dual
    new, metrics = reps.solve(dual)
    new = torch.from_numpy(new)
    assert metrics["sample_kl"] == pytest.approx(0.1, rel=0.01)
    assert ((new - dual.share) @ dual.change / dual.change.std(0)).abs().max() < 1e-3
    assert new @ dual.reward > dual.share @ dual.reward + 0.05


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_a_bandit_with_two_arms_has_a_closed_form_at_any_scale(reps_and_dual, unit):
    kl = 0.8 * np.log(0.8 / 0.5) + 0.2 * np.log(0.2 / 0.5)
    reward = unit * torch.tensor([1.0, 0.0]).double()
    dual = Dual(reward, -torch.ones(2, 1).double(), torch.full((2,), 0.5).double(), kl)
    new, metrics = reps_and_dual[0].solve(dual)
    assert new == pytest.approx([0.8, 0.2], abs=1e-3)
    assert metrics["eta"] == pytest.approx(unit / np.log(4), rel=1e-2)


@pytest.mark.parametrize("reward", [0, 1])
def test_where_all_steps_are_alike_none_is_favoured(reward):
    run = train("algo=reps", *toy("Constant", reward=reward), "batch_size=80", "n_epochs=1")
    assert column(run, "sample_kl") == pytest.approx([0], abs=1e-6)
