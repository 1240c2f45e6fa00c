"""MAML against finite differences and sums worked by hand, and its evaluation."""

from contextlib import contextmanager
from dataclasses import fields, replace

import numpy as np
import pytest
import torch

from rlrun.algos.maml import Adaptation, Adapted, SeparateActors, TaskSamples, adapted_actor
from rlrun.maths.optimization import assign, flatten
from rlrun.nets.actors import StackedActor
from rlrun.types import BatchSize
from tests.support import (
    assembled,
    assert_resumes_exactly,
    cli,
    column,
    evaluate,
    refused,
    table,
    train,
    weights,
)
from tests.toys import toy

SMALL = ["batch_episodes=2", "sampler.n_envs=2", "policy.hidden_sizes=[4]"]
POINT = ["env=point", "env.max_episode_length=6", *SMALL]
SIDES = [*toy("Sides"), "env.max_episode_length=16", "algo.discount=0"]
long = pytest.mark.long


def doubled(samples):
    values = {field.name: getattr(samples, field.name) for field in fields(samples)}
    floats = {k: v.double() for k, v in values.items() if getattr(v, "dtype", 0) == torch.float32}
    return replace(samples, **floats)


@contextmanager
def first_epoch(*words):
    """An algorithm and the tasks of its first epoch, before the update, in double precision."""
    fixed = ["env.normalize_obs=false", "algo.inner_lr=0.3"]
    with assembled(*POINT, *fixed, *words) as (maml, sampler, _):
        tasks = []
        maml.improve = lambda given, progress: tasks.extend(given) or {}
        maml.epoch(sampler, 0.0)
        maml.policy.double()
        yield (
            maml,
            [TaskSamples(list(map(doubled, rounds)), doubled(last)) for rounds, last in tasks],
        )


def moved(maml, tasks, step):
    """The objective and the KL, with `step` added to the weights."""
    start = flatten(parameters := maml.policy.trainable())
    assign(parameters, start + step)
    values = np.array(maml.objective_and_kl(tasks))
    assign(parameters, start)
    return values


def directions(maml, count):
    size = count, len(flatten(maml.policy.trainable()))
    return torch.from_numpy(np.random.default_rng(0).normal(size=size))


@pytest.mark.parametrize(
    "words",
    [
        "algo=maml_trpo",
        "algo=maml_vpg algo.inner_steps=3 algo.inner_loss=vanilla algo.entropy_coeff=0.1",
        "algo=maml_ppo policy=lstm policy.memory_size=3",
    ],
)
def test_the_meta_gradient_matches_finite_differences(words):
    with first_epoch(*words.split()) as (maml, tasks):
        along, h = directions(maml, 3), 1e-6
        changes = [(moved(maml, tasks, h * v) - moved(maml, tasks, -h * v))[0] for v in along]
        expected = pytest.approx(np.array(changes) / (2 * h), rel=1e-5)
        assert (along @ maml.meta_gradient(tasks)).numpy() == expected

        # The same check fails without the second derivatives.
        start, first_order = flatten(maml.policy.trainable()), 0
        for support, result in tasks:
            after = maml.adaptation.path(start, support, differentiable=False)[-1].requires_grad_()
            gain = maml.task_objective(maml.adaptation.under(after, result), result)
            first_order += torch.autograd.grad(gain, after)[0] / len(tasks)
        assert (along @ first_order).numpy() != pytest.approx(expected.expected, rel=0.05)


def test_the_fisher_product_is_the_curvature_of_the_adapted_policies_kl():
    with first_epoch("algo=maml_trpo", "algo.inner_steps=2", "algo.cg_damping=0") as (maml, tasks):
        (u, v), h = directions(maml, 2), 1e-5
        corners = [(a * b, h * (a * u + b * v)) for a in (1, -1) for b in (1, -1)]
        expected = sum(sign * moved(maml, tasks, step)[1] for sign, step in corners) / (4 * h * h)
        assert float(u @ maml.fisher_product(tasks)(v)) == pytest.approx(expected, rel=1e-3)


def test_an_inner_step_on_a_case_worked_by_hand():
    """The policy starts as N(0, 1), and a step's advantage is its standardised return."""
    plain = ["policy.hidden_sizes=[]", "policy.output_gain=0", "env.normalize_obs=false"]
    words = ["algo=maml_vpg", *SIDES, *SMALL, *plain, "baseline=zero", "algo.discount=0.5"]
    with assembled(*words) as (maml, sampler, _):
        batch = sampler.collect(maml.policy.actor(), BatchSize(episodes=2, tasks=(1, -1)))
        adapted, _ = maml.adapt(sampler, (1, -1), batch)
    for action, reward, got in zip(batch.action[..., 0].T, batch.reward.T, adapted, strict=True):
        returns = np.array([reward[t:] @ 0.5 ** np.arange(16 - t) for t in range(16)])
        advantage = (returns - returns.mean()) / returns.std()
        mean, log_std = np.mean(advantage * action), np.mean(advantage * (action**2 - 1))
        assert got.tolist() == pytest.approx([0.1 * log_std, 0.1 * mean, 0.1 * mean], abs=1e-6)


@pytest.mark.parametrize("size", ["batch_episodes=4", "batch_size=13"])
def test_each_task_has_a_baseline_of_its_own(size):
    """Here the task and the clock fix the return, so nothing is left for the advantage."""
    words = ["algo=maml_vpg", *toy("Shown"), *SMALL[1:], size, "algo.center_adv=false"]
    with assembled(*words) as (maml, sampler, _):
        tasks = tuple({"level": np.array([level])} for level in (1.0, -3.0))
        batch = maml.collect(sampler, maml.policy.actor(), tasks)
        start = flatten(maml.policy.trainable()).expand(2, -1)
        for samples in maml.adaptation.estimate(batch, start):
            assert samples.advantage.abs().max() < 0.01 < abs(batch.reward).min()


@pytest.mark.parametrize("words", ["env=point", "env=bandit policy.activation=relu"])
def test_the_stacked_actor_acts_as_a_policy_for_each_task_would(words):
    with assembled("algo=maml_vpg", *words.split(), *SMALL) as (maml, _, _):
        policy, rng = maml.policy, np.random.default_rng(0)
    rows = rng.normal(2, 3, (20, policy.spaces.observation.size)).astype(np.float32)
    policy.inputs.update(torch.from_numpy(rows))
    each = directions(maml, 20).float()
    fast, plain = (
        adapted_actor(policy, each),
        SeparateActors([Adapted(policy, row).actor() for row in each]),
    )
    assert isinstance(fast, StackedActor)
    state, noise = np.zeros((20, 0), np.float32), fast.draw_noise(rng, 20)
    for part, noisy in [(slice(20), False), (slice(20), True), (slice(5, 9), True)]:
        inputs = rows[part], state[part], noise[part] if noisy else None
        got, expected = (actor.for_envs(part).act(*inputs)[0] for actor in (fast, plain))
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)
        assert len(np.unique(got)) > 1


def test_training_and_evaluation_both_take_every_inner_step(monkeypatch):
    words = ["algo=maml_vpg", *POINT, "algo.inner_steps=3", "n_epochs=2", "eval.episodes=3"]
    words += ["env.kwargs.never_done=true", "env.normalize_reward=true"]
    run, plain = train(*words, "eval.every=1"), train(*words)
    assert column(run, "steps") == [96, 192]  # 4 rounds of 2 tasks, 2 episodes and 6 steps
    assert len(table(run, "episodes.csv")) == 8  # only those after adaptation
    assert weights(run) == weights(plain)

    steps, step = [], Adaptation.step
    monkeypatch.setattr(Adaptation, "step", lambda *a, **k: steps.append(1) or step(*a, **k))
    result = evaluate(plain)
    assert len(steps) == 3 * 3
    for name in ("return_mean", "pre_adaptation_return_mean"):
        assert result[name] == column(run, f"eval/{name}")[-1]
    assert result["return_mean"] != result["pre_adaptation_return_mean"]


def test_it_trains_on_training_tasks_and_is_evaluated_on_test_tasks():
    """An episode pays 6 times its task, which is above 1 for test tasks alone."""
    run = train("algo=maml_vpg", *toy("Shown"), *SMALL, "n_epochs=2")
    assert column(run, "pre_adaptation_return_mean") == column(run, "return_mean")
    assert all(float(row["return"]) < 6 for row in table(run, "episodes.csv"))
    result = evaluate(run, "--episodes=5", "--save-episodes=adapted.npz")
    assert result["return_mean"] == result["pre_adaptation_return_mean"]
    assert result["return_std"] > 0
    returns = np.load("adapted.npz")["reward"].reshape(5, 3).sum(1)
    assert returns.min() > 6
    assert returns.mean() == pytest.approx(result["return_mean"])
    assert "\npre adaptation return " in cli("eval", run, "--trust", "--episodes=1").out


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "algo=maml_trpo algo.max_kl_step=0.03 algo.cg_iterations=3",
        "algo=maml_ppo algo.lr=0.01 algo.update_epochs=3",
        "algo=maml_vpg algo.lr=0.03 n_epochs=50",
    ],
)
def test_it_learns_weights_from_which_one_small_step_goes_far(words):
    sizes = ["policy.hidden_sizes=[8]", "batch_episodes=2", "sampler.n_envs=4", "n_epochs=20"]
    setting = ["algo.inner_lr=0.03", "env.normalize_obs=false", "policy.init_std=0.5"]
    run = train(*SIDES, *sizes, *setting, "eval.every=1", "eval.episodes=4", *words.split())
    first, *_, last = column(run, "eval/return_mean")
    assert first < -0.6 * 16 and last > -0.3 * 16
    if "trpo" in words:
        assert 0 < max(column(run, "kl")) <= 0.03


def test_rewards_that_teach_nothing_leave_the_weights_as_they_were():
    words = ["algo=maml_trpo", *toy("Shown"), *SMALL, "env.max_episode_length=1", "n_epochs=1"]
    run = train(*words, "baseline=zero")
    for name in ("adaptation_kl", "kl", "grad_norm", "line_search_scale"):
        assert column(run, name) == [0]


@long
@pytest.mark.parametrize("policy", ["mlp", "lstm"])
def test_on_workers_each_task_gets_its_own_weights(policy):
    words = ["algo=maml_trpo", f"policy={policy}", *POINT, "sampler.n_envs=3", "algo.inner_lr=1"]
    words += ["algo.inner_steps=2", "algo.cg_iterations=2"]
    local = train(*words, "n_epochs=1")
    remote = train(*words, "n_epochs=1", "sampler=process", "sampler.n_workers=2")
    assert column(remote, "return_mean") == pytest.approx(column(local, "return_mean"), rel=1e-3)


@long
def test_whole_episodes_on_the_batched_cheetah_resume_exactly():
    words = ["algo=maml_trpo", "env=half_cheetah_dir", "env.max_episode_length=5", *SMALL]
    assert_resumes_exactly(*words, "algo.inner_steps=2", "eval.every=2", "eval.episodes=2")


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("env=pendulum", "MAML needs a task family"),
        ("env=bandit baseline=mlp", "baseline=linear_feature"),
        ("env=bandit env.trial_episodes=2", "env.trial_episodes=null"),
        ("env=bandit sampler=importance", "sampler=local"),
        ("env=bandit algo.inner_steps=0", "algo.inner_steps=0 is not allowed"),
    ],
)
def test_what_it_cannot_use_is_refused(words, remedy):
    assert remedy in refused("algo=maml_trpo", *words.split())


def test_it_says_when_no_episode_can_end_and_when_adapting_diverges():
    result = cli("algo=maml_vpg", "env=point", "batch_size=3", *SMALL[1:], "n_epochs=1")
    assert "Use batch_episodes" in result.err
    result = cli("algo=maml_vpg", *POINT, "algo.inner_lr=1e4")
    assert result.status == 1
    assert "smaller algo.inner_lr" in result.err
