"""Against torch.distributions."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions as reference
from torch.testing import assert_close

from rlrun.envs.spaces.actions import ActionCodec
from rlrun.maths.trees import map_tensors
from rlrun.nets.distributions import (
    Categorical,
    Gaussian,
    Squashed,
    draw_noise,
    over_actions,
)

COUNTS = [3, 1, 5]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def gaussians():
    mean, log_std = torch.randn(2, 4, 6, 3, dtype=torch.float64) / 2
    return Gaussian(mean, log_std), reference.Independent(reference.Normal(mean, log_std.exp()), 1)


def test_gaussian():
    (p, expected), (q, other) = gaussians(), gaussians()
    action = expected.sample()
    assert_close(p.log_prob(action), expected.log_prob(action))
    assert_close(p.entropy(), expected.entropy())
    assert_close(p.kl(q), reference.kl_divergence(expected, other))
    assert_close(p.sample(None), expected.mode)


def test_squashed():
    (p, normal), (q, other) = gaussians(), gaussians()
    expected = reference.TransformedDistribution(normal, reference.TanhTransform())
    noise = torch.randn_like(p.mean).clamp(-1.5, 1.5)
    action, log_prob = Squashed(p).sample_with_log_prob(noise)
    assert_close(action, Squashed(p).sample(noise))
    assert_close(log_prob, expected.log_prob(action))
    assert_close(Squashed(p).log_prob(action), expected.log_prob(action))
    assert_close(Squashed(p).kl(Squashed(q)), reference.kl_divergence(normal, other))


def test_squashed_stays_finite_where_tanh_rounds_to_one():
    mean = torch.tensor([[30.0], [-30.0]], requires_grad=True)
    squashed = Squashed(Gaussian(mean, torch.zeros(2, 1)))
    action, log_prob = squashed.sample_with_log_prob(torch.zeros(2, 1))
    assert action.abs().tolist() == [[1], [1]]
    # The slope of tanh tends to 4 e^(-2|x|).
    assert log_prob.tolist() == pytest.approx([60 - np.log(4) - np.log(2 * np.pi) / 2] * 2)
    assert torch.autograd.grad(squashed.log_prob(action.detach()).sum(), mean)[0].isfinite().all()


def categoricals(counts, mask):
    logits = torch.randn(7, sum(counts))
    allowed = logits if mask is None else logits.where(mask, -torch.inf)
    parts = [reference.Categorical(logits=part) for part in allowed.split(counts, -1)]
    return Categorical.from_logits(logits, counts, mask), parts


@pytest.mark.parametrize(
    ("counts", "mask"),
    [([4], None), ([2, 2], None), (COUNTS, None), (COUNTS, [1, 0, 1, 1, 0, 0, 1, 1, 0])],
)
def test_categorical(counts, mask):
    mask = mask and torch.tensor(mask).bool()
    (p, parts), (q, others) = categoricals(counts, mask), categoricals(counts, mask)
    action = torch.stack([part.sample() for part in parts], -1)
    assert_close(p.log_prob(action.float()), sum(map(lambda d, a: d.log_prob(a), parts, action.T)))
    assert_close(p.entropy(), sum(part.entropy() for part in parts))
    assert_close(p.kl(q), sum(map(reference.kl_divergence, parts, others)))
    assert p.sample(None).tolist() == torch.stack([part.mode for part in parts], -1).tolist()


def test_a_mask_that_forbids_everything_leaves_every_option_as_likely():
    choices = Categorical.from_logits(torch.randn(9), COUNTS, torch.zeros(9, dtype=torch.bool))
    assert float(choices.entropy()) == pytest.approx(np.log(3 * 1 * 5))


MIXED = ActionCodec(spaces.Tuple([spaces.MultiDiscrete(COUNTS), spaces.Box(-1, 1, (2,))]), 1.0)


def test_samples_have_the_stated_distribution():
    output, log_std, count = torch.randn(11), torch.tensor([-1.0, 0.5]), 20_000
    mask = torch.tensor([1, 0, 1, 1, 1, 0, 1, 1, 1]).bool()
    mixed = over_actions(MIXED, output.expand(count, 11), log_std, mask, squash=False)
    action = mixed.sample(torch.from_numpy(draw_noise(MIXED, np.random.default_rng(0), count)))
    assert_close(action[:, :2].mean(0), output[:2], atol=0.05, rtol=0)
    assert_close(action[:, :2].std(0), log_std.exp(), atol=0, rtol=0.03)
    logits = output[2:].where(mask, -torch.inf).split(COUNTS)
    for chosen, part in zip(action[:, 2:].long().T, logits, strict=True):
        shares = chosen.bincount(minlength=len(part)) / count
        assert_close(shares, part.softmax(0), atol=0.015, rtol=0)
        assert not shares[part.isinf()].any()
    assert_close(-mixed.log_prob(action).mean(), mixed.entropy()[0], atol=0.05, rtol=0)


@pytest.mark.parametrize("squash", [False, True])
def test_the_kl_of_a_mixed_action_is_the_mean_log_ratio(squash):
    count, outputs = 20_000, torch.randn(2, 11) / 3
    p, q = (
        over_actions(MIXED, output.expand(count, 11), output[:2] - 1, None, squash=squash)
        for output in outputs
    )
    action = p.sample(torch.from_numpy(draw_noise(MIXED, np.random.default_rng(0), count)))
    log_ratio = p.log_prob(action) - q.log_prob(action)
    assert_close(p.kl(q)[0], log_ratio.mean(), atol=4 * float(log_ratio.std()) / count**0.5, rtol=0)
    second = map_tensors(lambda _, theirs: theirs, p, q)
    assert_close(second.log_prob(action), q.log_prob(action))
