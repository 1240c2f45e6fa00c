import torch

from rlrun.maths.flat import flatten, shaped_like


def test_a_vector_or_a_stack_of_them_is_viewed_as_the_parameters():
    parameters = [torch.arange(6.0).reshape(2, 3), torch.tensor(6.0), torch.tensor([7.0, 8.0])]
    vector = flatten(parameters)
    assert vector.tolist() == list(range(9))
    torch.testing.assert_close(shaped_like(parameters, vector), parameters)

    stack = torch.stack([vector, vector])
    views = shaped_like(parameters, stack)
    stack[1] *= -1
    torch.testing.assert_close(views, [torch.stack([each, -each]) for each in parameters])
