from contextlib import contextmanager
from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from rlrun.maths.optimization import flatten
from rlrun.nets import baselines
from rlrun.nets.baselines import Points, squared_error
from tests.nets.helpers import collect
from tests.support import TINY, assembled, assert_resumes_exactly, column, refused, thinned
from tests.toys import toy

LEARNING = ["linear_feature", "mlp", "gaussian_mlp", "shared"]


@contextmanager
def made(name, *words):
    with assembled(*toy("varied"), "algo=trpo", f"baseline={name}", *words) as (algorithm, _, _):
        yield algorithm.baseline


def points_at(steps, seed=0):
    """With rows of `varied`: five flags of a mask, and then three values."""
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randn(len(steps), 8, generator=generator)
    return Points(rows, torch.zeros(len(steps), 0), steps)


def fit(baseline, points, target):
    with torch.no_grad():
        value = baseline.predict(points).float()
    baseline.fit(points, target.float(), value, 0.0)


@torch.no_grad()
def error(baseline, points, target):
    return float((baseline.predict(points) - target).square().mean().sqrt())


def test_the_linear_baseline_is_least_squares_on_its_features():
    def features(points):
        o, u = points.observation[:, 5:].double().clip(-10, 10), points.step[:, None] / 100
        return np.hstack([o, o**2, u, u**2, u**3, np.ones_like(u)])

    points, others = points_at(torch.arange(600) % 300), points_at(torch.arange(300), seed=1)
    points.observation[0] = 50
    target = points.observation[:, 5].sin() + points.step.sqrt()
    with made("linear_feature") as baseline:
        assert not baseline.predict(points).any()
        fit(baseline, points, target)
        weights = np.linalg.lstsq(features(points), target.double().numpy())[0]
        assert baseline.predict(others).numpy() == pytest.approx(features(others) @ weights, 1e-3)


@pytest.mark.parametrize("room", [baselines.MOST_RETAINED, 4000])
def test_the_linear_baseline_holds_on_batches_of_one_stretch_of_each_episode(room, monkeypatch):
    monkeypatch.setattr(baselines, "MOST_RETAINED", room)
    noise = np.random.default_rng(0)
    with made("linear_feature") as baseline:
        for epoch in range(15):  # three episodes of 1,000 steps, 200 at a time
            points = points_at((200 * (epoch % 5) + torch.arange(200)).repeat_interleave(4), epoch)
            to_come = 100 * (1 - 0.995 ** (1000 - points.step))
            # No worse at first than standing still, where a cubic would run off by hundreds.
            assert error(baseline, points, to_come) < (100 if epoch < 5 else 12), epoch
            fit(baseline, points, to_come + torch.from_numpy(noise.normal(0, 5, 800)))


def test_the_linear_baseline_forgets_steps_that_episodes_no_longer_reach():
    long, short = points_at(torch.arange(400) % 100), points_at(torch.arange(400) % 20, seed=1)
    with made("linear_feature") as baseline:
        fit(baseline, long, -10 * long.observation[:, 5])
        for _ in range(11):
            fit(baseline, short, short.observation[:, 5])
        assert error(baseline, short, short.observation[:, 5]) < 1e-3


def test_the_linear_baseline_keeps_up_when_episodes_never_end():
    with made("linear_feature") as baseline:
        for epoch in range(20):
            points = points_at((100 * epoch + torch.arange(100)).repeat_interleave(4), epoch)
            target = points.observation[:, 5] * (1 if epoch == 19 else -1)
            fit(baseline, points, target)
        assert error(baseline, points, target) < 0.3 * target.abs().max()


def test_too_many_linear_features_are_refused():
    words = ["algo=trpo", "baseline=linear_feature", "env=ant", "env.frame_stack=100", "n_epochs=1"]
    assert "baseline=mlp" in refused(*words)


@pytest.mark.long
@pytest.mark.parametrize("name", LEARNING)
@pytest.mark.parametrize("source", ["pixels", "memory"])
def test_a_baseline_learns_what_only_pixels_or_memory_show(name, source):
    """The side of the cue, from the first picture or from five steps after it."""
    words = [*toy("Cue", delay=5, pixels=source == "pixels"), "algo=trpo", f"baseline={name}"]
    words += ["policy=cnn" if source == "pixels" else "policy=gru", "env.normalize_obs=false"]
    with assembled(*words) as (algorithm, sampler, _):
        batch = collect(algorithm.policy, sampler, 8 * 6 * 16)
        paid, chosen = batch.reward[5::6], batch.action[5::6, :, 0]
        side = torch.from_numpy(np.where(paid, chosen, 1 - chosen)).flatten()
        when = slice(0 if source == "pixels" else 5, None, 6)
        arrays = batch.observation, batch.state, batch.step
        points = Points(*(torch.from_numpy(array[when]).flatten(0, 1) for array in arrays))
        assert side.std() > 0.4
        for _ in range(20):
            fit(algorithm.baseline, points, side)
        assert error(algorithm.baseline, points, side) < 0.15


@pytest.mark.long
@pytest.mark.parametrize(
    ("policy", "algo", "name"),
    thinned(product(["cnn_lstm", "mlp"], ["ppo", "trpo"], [*LEARNING, "zero"])),
)
def test_a_baseline_trains_on_images_and_resumes_exactly(policy, algo, name):
    words = [*toy("varied", pixels=True), f"policy={policy}", f"algo={algo}", f"baseline={name}"]
    words += [*TINY, "batch_size=18", "policy.hidden_sizes=[8]", "policy.memory_size=4"]
    run = assert_resumes_exactly(*words, stop=1, end=3)
    assert np.isfinite(column(run, "explained_variance")).all()


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["policy=mlp"], False), (["policy=impala"], True), (["baseline.cnn=nature"], True)],
)
def test_the_mlp_baseline_has_convolutions_if_the_policy_has(words, expected):
    with assembled(*toy("varied", pixels=True), "baseline=mlp", *words) as (algorithm, _, _):
        layers = algorithm.baseline.network.modules()
        assert any(isinstance(layer, torch.nn.Conv2d) for layer in layers) == expected


@pytest.mark.parametrize("scale", [1e-2, 1e5])
def test_the_gaussian_baseline_fits_returns_of_any_scale(scale):
    points = points_at(torch.zeros(512, dtype=torch.int64))
    target = scale * (20 + points.observation[:, 5])
    with made("gaussian_mlp") as baseline:
        for _ in range(12):
            fit(baseline, points, target)
        assert error(baseline, points, target) < 0.2 * scale


def test_the_rate_warms_up_and_goes_on_from_a_saved_state():
    words, points = ("baseline.warmup_epochs=4", "baseline.lr=0.004"), points_at(torch.arange(8))
    rates, state = [], None
    for _ in range(3):
        with made("mlp", *words) as baseline:
            baseline.load_state_dict(state or baseline.state_dict())
            for _ in range(2):
                fit(baseline, points, torch.ones(8))
                rates.append(float(baseline._optimizer.rule.lr))
            state = baseline.state_dict()
    assert rates == pytest.approx([0.001, 0.002, 0.003, 0.004, 0.004, 0.004])


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [("constant", [0.1, 0.2, 0.3, 0.4]), ("linear", [0.1, 0.5 * 0.9, 0.8, 0.7])],
)
def test_a_falling_rate_is_warm_by_a_fifth_of_a_short_run(schedule, shares):
    words = "baseline.warmup_epochs=10", "baseline.lr=1", f"baseline.lr_schedule={schedule}"
    with made("mlp", *words) as baseline:
        for epoch, share in enumerate(shares):
            baseline.fit(points_at(torch.arange(8)), torch.ones(8), torch.ones(8), epoch / 10)
            assert float(baseline._optimizer.rule.lr) == pytest.approx(share)


def test_standardising_anew_moves_predictions_only_by_their_mean_error():
    points = points_at(torch.zeros(64, dtype=torch.int64))
    with made("gaussian_mlp", "baseline.lr_schedule=linear") as baseline:
        assert not baseline.predict(points).any()
        fit(baseline, points, 100 * points.observation[:, 5])
        before, target = baseline.predict(points).detach(), 50 + 7 * points.observation[:, 6]
        baseline.fit(points, target, before, progress=1.0)  # where the learning rate is zero
        assert before.std() > 0.1
        assert_close(baseline.predict(points), before + (target - before).mean())


def test_value_clipping_takes_the_worse_of_the_two_errors():
    prediction, old, target = torch.tensor([0.1, 0.9, -1.0]), torch.zeros(3), torch.ones(3)
    assert_close(2 * squared_error(prediction, target, old, 0.2), torch.tensor([0.81, 0.64, 4]))
    assert_close(2 * squared_error(prediction, target, old, None), torch.tensor([0.81, 0.01, 4]))


@pytest.mark.parametrize(("algo", "moves"), [("ppo", True), ("trpo", False)])
def test_a_shared_baseline_moves_the_trunk_except_under_a_trust_region(algo, moves):
    """A batch of one step has no advantage once centred, so only the value's loss can."""
    words = [*toy("varied"), f"algo={algo}", "baseline=shared", "sampler.n_envs=1", "batch_size=1"]
    with assembled(*words) as (algorithm, sampler, _):
        networks = algorithm.policy.encoder, algorithm.baseline.network
        trunk, head = (flatten(list(network.parameters())) for network in networks)
        algorithm.epoch(sampler, 0.0)
    assert flatten(list(networks[0].parameters())).equal(trunk) != moves
    assert not flatten(list(networks[1].parameters())).equal(head)
