import copy

import torch

from rlrun.maths.optimization import flatten
from rlrun.nets.optimizer import Adam


def test_it_steps_as_torchs_does_and_goes_on_from_its_state():
    torch.manual_seed(0)
    settings = {"lr": 0.1, "betas": (0.8, 0.9), "eps": 1e-3}
    ours = [torch.nn.Parameter(torch.randn(shape)) for shape in [(3, 5), (7,)]]
    theirs = copy.deepcopy(ours)
    adam, reference = Adam(ours, **settings), torch.optim.Adam(theirs, **settings, foreach=False)
    for _ in range(10):
        for parameter in theirs:
            parameter.grad = torch.randn_like(parameter)
        adam.step(flatten([parameter.grad for parameter in theirs]))
        reference.step()
        state, adam = copy.deepcopy(adam.state_dict()), Adam(ours, **settings)
        adam.load_state_dict(state)
    torch.testing.assert_close(ours, theirs)


def test_it_trains_a_parameter_whose_data_has_been_replaced():
    adam = Adam([parameter := torch.nn.Parameter(torch.zeros(1))], lr=0.5)
    parameter.data = torch.ones(1)
    adam.step(torch.ones(1))
    torch.testing.assert_close(parameter.data, torch.tensor([0.5]))


def test_the_moments_of_a_dead_weight_reach_zero_without_being_denormal():
    adam = Adam([torch.nn.Parameter(torch.zeros(1))], lr=0.1, betas=(0.9, 0.9))
    adam.step(torch.ones(1))
    for _ in range(1000):
        adam.step(torch.zeros(1))
        assert not ((adam.moments > 0) & (adam.moments < torch.finfo().tiny)).any()
    assert not adam.moments.any()
