import pickle

import pytest
import torch

from rlrun.sampling.workers.messages import dumps


@pytest.mark.parametrize(
    "tensor",
    [
        torch.arange(24.0).reshape(2, 3, 4),
        torch.arange(6.0).reshape(2, 3).T,
        torch.arange(9.0, dtype=torch.float64)[3:5],
        torch.arange(9)[::9],
        torch.tensor(True),
        torch.zeros(0, 3),
        torch.ones(3, dtype=torch.bfloat16),
        torch.nn.Parameter(torch.ones(2, 2)),
        torch.nn.Parameter(torch.ones(2, 2), requires_grad=False),
        torch.nn.Parameter(torch.zeros(0)),
        torch.nn.Parameter(torch.ones(2, 3).T),
    ],
)
def test_a_tensor_arrives_as_it_left(tensor):
    copy, again = pickle.loads(dumps([tensor, tensor]))
    assert copy is again and copy.equal(tensor)
    for quality in (type, lambda t: (t.dtype, t.requires_grad, t.is_contiguous())):
        assert quality(copy) == quality(tensor)


def test_a_view_travels_without_the_rest_and_keeps_its_alignment():
    view = torch.arange(100_000.0)[3:10]
    message = dumps(view)
    assert len(message) < 1000
    assert pickle.loads(message).data_ptr() % 64 == 12
