import pytest
import torch
from torch import nn
from torch.testing import assert_close

from rlrun.nets.recurrent import make_recurrent
from tests.nets.helpers import unsettle

T, B, F, H = 7, 3, 4, 5
KINDS = ["gru", "lstm", "lnlstm"]


def case(kind):
    torch.manual_seed(0)
    memory = unsettle(make_recurrent(kind, F, H)).double()
    features, state = torch.randn(T, B, F).double(), torch.randn(B, memory.state_size).double()
    return memory, features, state, torch.rand(T, B) < 0.3


def torch_cell(kind, memory):
    """(input, state) -> state, by torch's own cell with the same weights."""
    cell = (nn.GRUCell if kind == "gru" else nn.LSTMCell)(F, H).double()
    order = [0, 1, 2] if kind == "gru" else [0, 1, 3, 2]  # torch has the output gate last

    def reordered(tensor):
        return tensor.unflatten(0, (-1, H))[order].flatten(0, 1)

    weights = {
        "weight_ih": reordered(memory.from_input.weight),
        "weight_hh": reordered(memory.from_hidden.weight),
        "bias_ih": reordered(memory.from_input.bias),
        "bias_hh": torch.zeros_like(cell.bias_hh),
    }
    cell.load_state_dict(weights)
    return cell if kind == "gru" else lambda x, state: torch.cat(cell(x, state.chunk(2, 1)), 1)


def layer_normalised_cell(memory):
    """Equations 20 to 22 of Ba et al. (2016)."""

    def norm(x, layer):
        variance = x.var(1, correction=0, keepdim=True)
        return (x - x.mean(1, keepdim=True)) / (variance + 1e-5).sqrt() * layer.weight + layer.bias

    def cell(x, state):
        h, c = state.chunk(2, 1)
        gates = norm(memory.from_input(x), memory.input_norm)
        i, f, o, g = (gates + norm(memory.from_hidden(h), memory.hidden_norm)).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return torch.cat([o.sigmoid() * norm(c, memory.cell_norm).tanh(), c], 1)

    return cell


@pytest.mark.parametrize("kind", KINDS)
def test_equals_a_loop_over_the_usual_cell(kind):
    memory, features, state, reset = case(kind)
    outputs, last = memory(features, state, reset)
    cell = layer_normalised_cell(memory) if kind == "lnlstm" else torch_cell(kind, memory)
    for t in range(T):
        state = cell(features[t], state.masked_fill(reset[t, :, None], 0))
        assert_close(outputs[t], state[:, :H])
    assert_close(last, state)


@pytest.mark.parametrize("kind", KINDS)
def test_second_derivatives_match_finite_differences(kind):
    memory, features, state, reset = case(kind)

    def outputs(weight):
        arguments = features, state, reset
        return torch.func.functional_call(memory, {"from_hidden.weight": weight}, arguments)[0]

    assert torch.autograd.gradgradcheck(outputs, [memory.from_hidden.weight], fast_mode=True)
