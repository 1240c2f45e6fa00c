import pytest
import torch
from torch import nn
from torch.testing import assert_close

from rlrun.nets.encoders import ACTIVATIONS, initialised, mlp


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_is_torchs_function_of_that_name(name):
    network, x = mlp([3, 4, 5], name, "torch"), torch.randn(6, 3)
    function = getattr(nn.functional, name)
    assert_close(network(x), function(network[2](function(network[0](x)))))


@pytest.mark.parametrize(
    ("init", "variance"),
    [("orthogonal", 2 / 300), ("xavier", 2 / 400), ("kaiming", 2 / 300), ("torch", 1 / 900)],
)
def test_weights_start_with_the_usual_variance(init, variance):
    layer = initialised(nn.Linear(300, 100), init)
    assert layer.weight.var().item() == pytest.approx(variance, rel=0.03)
    assert layer.bias.any() == (init == "torch")


def test_an_orthogonal_output_layer_has_the_gain_asked_for():
    weight = initialised(nn.Linear(8, 3), "orthogonal", output_gain=0.01).weight
    assert_close(weight @ weight.T / 0.01**2, torch.eye(3))
