"""The policy-gradient family, against independent answers."""

import math
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch

from rlrun.maths.optimization import flat_gradient, flatten
from tests.support import TINY, assembled, column, evaluate, train
from tests.toys import toy


@contextmanager
def sampled(*words):
    """An algorithm, and its first batch as samples."""
    with assembled("env=pendulum", *TINY, *words) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
        yield algorithm, algorithm.estimate(batch, batch.valid.astype(float), 0.0)[0]


def mean_value(*words, epochs):
    with assembled("algo=vpg", "algo.discount=0.9", *TINY, *words) as (algorithm, sampler, _):
        for _ in range(epochs):
            algorithm.epoch(sampler, 0.0)
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
        value = algorithm.estimate(batch, batch.valid.astype(float), 0.0)[1]
    return value[batch.step == 0].mean(), value.mean()


MLP = ["baseline=mlp", "baseline.hidden_sizes=[]", "baseline.lr=0.1", "algo.gae_lambda=1"]
FIVE_STEPS = sum(0.9**k for k in range(5))


def test_a_time_limit_bootstraps():
    assert mean_value(*toy("Constant"), *MLP, epochs=60)[1] == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize(
    "words",
    [toy("Constant", terminates=True), [*toy("Constant"), "algo.bootstrap_time_limit=false"]],
)
def test_a_termination_does_not(words):
    over_the_episode = np.mean([10 * (1 - 0.9**left) for left in range(1, 6)])
    _, value = mean_value(*words, *MLP, "batch_size=90", epochs=30)
    assert value == pytest.approx(over_the_episode, abs=0.1)


def test_a_baseline_that_sees_the_clock_takes_the_limit_as_an_ending():
    first, _ = mean_value(*toy("Constant"), "batch_size=90", epochs=1)
    assert first == pytest.approx(FIVE_STEPS, abs=0.15)


def test_maximum_entropy_adds_to_the_reward_and_so_to_the_values():
    words = ["algo.entropy_method=max", "algo.entropy_coeff=0.5", "policy.learn_std=false"]
    first, _ = mean_value(*toy("Constant"), *words, "batch_size=90", epochs=1)
    entropy = math.log(2 * math.pi * math.e) / 2
    assert first == pytest.approx(FIVE_STEPS * (1 + 0.5 * entropy), abs=0.25)


@pytest.mark.parametrize("name", ["vpg", "ppo", "trpo"])
def test_regularised_entropy_widens_a_policy_that_earns_nothing(name):
    words = [f"algo={name}", *toy("Constant", reward=0), "baseline=zero", "algo.entropy_coeff=0.1"]
    first, second = column(train(*words, *TINY), "entropy")
    assert second > first


@pytest.mark.parametrize("name", ["vpg", "ppo", "trpo", "erwr"])
def test_zero_advantages_leave_the_weights_exactly_as_they_were(name):
    nothing_to_gain = *toy("Constant", reward=0), "baseline=zero", "algo.entropy_coeff=0"
    run = train(f"algo={name}", *nothing_to_gain, *TINY)
    assert column(run, "policy_changed") == column(run, "kl") == [0, 0]


def test_advantages_are_centred_and_can_be_made_positive():
    with sampled("algo=vpg") as (_, centred), sampled("algo=erwr") as (_, positive):
        assert centred.advantage.mean() == pytest.approx(0, abs=1e-6)
        assert centred.advantage.std(correction=0) == pytest.approx(1)
        assert positive.advantage.min() == 0
        assert positive.advantage.std(correction=0) == pytest.approx(1)


def test_the_natural_gradient_equals_a_dense_solve():
    words = ["policy.hidden_sizes=[3]", "algo.fisher_fraction=1", "algo.cg_iterations=50"]
    with sampled("algo=tnpg", "policy.output_gain=1", *words) as (algorithm, samples):
        parameters = algorithm.policy.trainable()
        start, now = flatten(parameters), samples.under(algorithm.policy)
        # A Gaussian's Fisher matrix is diag(1 / sigma^2, 2) in its mean and log standard deviation.
        outputs = torch.cat([now.mean.ravel(), now.log_std.ravel()])
        jacobian = torch.stack([flat_gradient(output, parameters) for output in outputs]).double()
        precision = (-2 * now.log_std.detach()).exp().ravel()
        metric = torch.cat([precision, torch.full_like(precision, 2)]) / len(precision)
        fisher = jacobian.T @ (metric[:, None] * jacobian) + 0.1 * torch.eye(len(start))
        log_prob = torch.distributions.Normal(now.mean, now.log_std.exp()).log_prob(samples.action)
        gradient = flat_gradient((samples.advantage * log_prob[..., 0]).mean(), parameters).double()
        direction = torch.linalg.solve(fisher, gradient)
        expected = direction * (2 * 0.01 / (direction @ fisher @ direction)).sqrt()

        assert algorithm.improve(samples, 0.0)["line_search_scale"] == 1
        step = (flatten(parameters) - start).double()
    torch.testing.assert_close(step, expected, rtol=1e-2, atol=1e-4)


def test_a_failed_line_search_changes_nothing_and_says_so():
    with sampled("algo=trpo") as (trpo, samples):
        start = flatten(trpo.policy.trainable())
        out_of_reach = replace(samples.old, mean=samples.old.mean + 3)
        metrics = trpo.improve(replace(samples, old=out_of_reach), 0.0)
        assert flatten(trpo.policy.trainable()).equal(start)
    assert metrics["line_search_scale"] == 0
    assert metrics["grad_norm"] > 0


@pytest.mark.parametrize("constraint", ["hard", "soft"])
def test_trpo_uses_its_region_and_stays_inside(constraint):
    words = [f"algo.kl_constraint={constraint}", "algo.max_kl_step=0.02", "policy.hidden_sizes=[8]"]
    kl = column(train("algo=trpo", "env=cartpole", *TINY, "batch_size=300", *words), "kl")
    assert all(0.002 < value <= 0.02 for value in kl)


@pytest.mark.parametrize("constraint", ["hard", "soft"])
def test_a_schedule_shrinks_trpos_region(constraint):
    words = [f"algo.kl_constraint={constraint}", "algo.max_kl_step=0.02", "policy.hidden_sizes=[8]"]
    words += ["algo.max_kl_step_schedule=linear", "n_epochs=4", "batch_size=300"]
    kl = column(train("algo=trpo", "env=cartpole", "~tuned", *TINY, *words), "kl")
    limits = [0.02, 0.015, 0.01, 0.005]
    assert all(limit / 10 < value <= limit for value, limit in zip(kl, limits, strict=True))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["algo=ppo"], (1.2 - 1.5 + 0.5 - 0.8) / 4),
        (["algo=ppo", "algo.clip_range_schedule=linear"], (1.1 - 1.5 + 0.5 - 0.9) / 4),
        (["algo=npo", "algo.pg_loss=surrogate_clip"], (1.2 - 1.5 + 0.5 - 0.8) / 4),
        (["algo=npo", "algo.pg_loss=surrogate"], 0),
    ],
)
def test_ratio_objectives_on_a_case_worked_by_hand(words, expected):
    with sampled(*words) as (algorithm, samples):
        four = samples.select(slice(4))
        old_log_prob = four.old_log_prob - torch.tensor([[1.5, 1.5, 0.5, 0.5]]).log()
        four = replace(four, old_log_prob=old_log_prob, advantage=torch.tensor([[1, -1, 1, -1.0]]))
        gain, _ = algorithm.objective(four.under(algorithm.policy), four, 0.5)
    assert gain.item() == pytest.approx(expected, abs=1e-6)


def test_the_penalty_is_on_the_kl():
    with sampled("algo=ppo_penalty", "algo.penalty=3") as (algorithm, samples):
        new = replace(samples.old, mean=samples.old.mean + 0.5)
        gain, _ = algorithm.objective(new, replace(samples, advantage=0 * samples.advantage), 0.0)
    assert gain.item() == pytest.approx(-3 * 0.5**2 / 2)


def test_the_entropy_options():
    exact = math.log(2 * math.pi * math.e * 0.1**2) / 2
    words = ["algo=vpg", "policy.init_std=0.1", "algo.entropy_coeff=2"]
    falling = ["algo.entropy_softplus=true", "algo.entropy_coeff_schedule=linear"]
    with sampled(*words, *falling) as (vpg, samples):
        bonus = vpg.entropy.bonus(samples.old, samples, 0.75)
    assert float(bonus) == pytest.approx(0.5 * math.log(1 + math.exp(exact)))
    with sampled(*words, "algo.entropy_method=max", "algo.entropy_estimator=sampled") as (vpg, s):
        assert vpg.entropy.bonus(s.old, s, 0.0) == 0
        z = (s.action - s.old.mean)[..., 0] / 0.1
        torch.testing.assert_close(vpg.entropy.of(s.old, s), exact + (z**2 - 1) / 2)


def test_every_objective_has_the_same_gradient_before_the_first_step():
    gradients = []
    for words in ["vpg"], ["ppo"], ["ppo_penalty"], ["npo"], ["npo", "algo.pg_loss=vanilla"]:
        same = ["~tuned", "algo.gae_lambda=1", "baseline=zero", "env.normalize_reward=false"]
        same.append("policy.init_std=1")
        with sampled(f"algo={words[0]}", *words[1:], *same) as (algorithm, samples):
            gain, _ = algorithm.objective(samples.under(algorithm.policy), samples, 0.0)
            gradients.append(flat_gradient(gain, algorithm.policy.trainable()))
    assert gradients[0].norm() > 0.01
    for gradient in gradients[1:]:
        torch.testing.assert_close(gradient, gradients[0])


@pytest.mark.parametrize(
    ("words", "name", "expected"),
    [
        ("algo=ppo algo.update_epochs=2 algo.minibatch_size=32", "updates", [6, 6, 6]),
        ("algo=ppo algo.update_epochs=2 algo.n_minibatches=4", "updates", [8, 8, 8]),
        ("algo=ppo algo.target_kl=1e-12", "updates", [1, 1, 1]),
        ("algo=ppo algo.lr=0.003 algo.lr_schedule=linear", "lr", [0.003, 0.002, 0.001]),
        ("algo=ppo algo.clip_range_schedule=cosine", "clip_range", [0.2, 0.15, 0.05]),
        ("algo=vpg algo.lr=0.001 algo.adaptive_lr_kl=10", "lr", [0.001, 0.002, 0.004]),
        ("algo=vpg algo.lr=0.004 algo.adaptive_lr_kl=1e-12", "lr", [0.004, 0.002, 0.001]),
        ("algo=ppo_penalty algo.penalty_kl=10", "penalty", [1, 0.5, 0.25]),
        ("algo=ppo_penalty algo.penalty_kl=1e-12 algo.penalty=3", "penalty", [3, 6, 12]),
    ],
)
def test_a_setting_shows_in_the_log(words, name, expected):
    run = train(*words.split(), "env=acrobot", "~tuned", *TINY, "n_epochs=3")
    assert column(run, name) == pytest.approx(expected)


def test_an_update_that_overshoots_is_shortened_and_the_next_is_slower():
    def update(backoff):
        words = "algo=ppo", "policy.init_std=0.005", f"algo.kl_backoff={backoff}"
        with sampled(*words) as (algorithm, samples):
            algorithm.improve(samples, 0.0)
            return samples.measure_kl(algorithm.policy), algorithm.improve(samples, 0.0)["lr"]

    kl, lr = update(backoff=False)
    assert kl > 0.4
    assert lr == 1e-3
    assert update(backoff=True) == pytest.approx((0.04, lr * math.sqrt(0.04 / kl)), rel=0.05)


def test_the_rate_falls_while_updates_end_early_and_returns_once_they_are_whole():
    def lr_after(updates):
        updater._back_off(1.0, updates / 10)
        return updater._lr_factor.value

    with sampled("algo=ppo") as (algorithm, _):
        updater = algorithm.updater
        factors = [lr_after(updates) for updates in (2, 2, 3, 9, *[10] * 7)]
    assert factors == pytest.approx([0.5, 0.25, 0.25, *(0.25 * 1.25**i for i in range(7)), 1])


@pytest.mark.parametrize(
    ("words", "change", "widens"),
    [
        ("algo=trpo", {}, True),
        ("algo=ppo policy.std_source=shared", {}, True),
        ("algo=ppo policy.init_std=0.4", {}, False),
        ("algo=ppo policy.learn_std=false", {}, False),
        ("algo=ppo", {"reward": 1}, False),
        ("algo=ppo", {"terminated": True}, False),
        ("algo=ppo", None, False),  # it has been trained
    ],
)
def test_a_narrow_start_widens_if_nothing_happens(words, change, widens):
    with assembled("env=half_cheetah", "~tuned", *TINY, *words.split()) as (algorithm, sampler, _):
        if change is None:
            algorithm.epoch(sampler, 0.0)
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
        batch.reward[:] = 0
        for name, value in (change or {}).items():
            getattr(batch, name)[-1, 0] = value
        algorithm.learn(batch, 0.0)
        entropy = algorithm.learn(batch, 0.0)["entropy"]
    std = math.exp(entropy / 6) / math.sqrt(2 * math.pi * math.e)
    assert std == pytest.approx(1 if widens else 2.5 / 6, rel=0.2)


@pytest.mark.parametrize("algo", ["ppo", "trpo"])
@pytest.mark.parametrize(
    ("warmup", "reward", "changed"), [(3, 0, [0, 0, 1]), (3, -1, [1, 1, 1]), (0, 0, [1, 1, 1])]
)
def test_without_a_reward_the_policy_waits_for_the_baseline(algo, warmup, reward, changed):
    words = f"algo={algo}", f"baseline.warmup_epochs={warmup}", *TINY, "n_epochs=3"
    run = train(*toy("Constant", reward=reward), *words)
    assert column(run, "policy_changed") == changed


def test_gradient_clipping_bounds_the_step():
    words = ["algo=vpg", "algo.optimizer=sgd", "algo.lr=0.5", "algo.max_grad_norm=0.001"]
    with sampled(*words) as (algorithm, samples):
        start = flatten(algorithm.policy.trainable())
        assert algorithm.improve(samples, 0.0)["grad_norm"] > 0.01
        step = flatten(algorithm.policy.trainable()) - start
    assert float(step.norm()) == pytest.approx(0.0005, rel=0.01)


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["vpg", "npo", "tnpg", "trpo", "ppo", "ppo_penalty", "a2c", "erwr", "reps"]
)
def test_it_learns_to_aim_and_logs_its_diagnostics(name):
    fast = ["algo.lr=0.02"] if name in ("vpg", "npo", "ppo", "ppo_penalty", "a2c") else []
    words = ["policy.hidden_sizes=[]", "batch_size=128", "sampler.n_envs=2", "log.every=1", *fast]
    words += ["algo.n_features=8"] * (name == "reps")
    epochs = 8 if name in ("ppo", "ppo_penalty", "npo") else 25
    run = train(f"algo={name}", *toy("Aim"), *words, f"n_epochs={epochs}")
    assert evaluate(run)["return_mean"] > -0.4
    for figure in ["kl", "entropy", *["grad_norm", "explained_variance"] * (name != "reps")]:
        assert len(column(run, figure)) == epochs
