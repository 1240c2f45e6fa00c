"""Each fused update is held to autograd, by training with `fused` on and off."""

import subprocess
import sys
from contextlib import contextmanager
from pkgutil import resolve_name

import pytest
import torch

from rlrun.algos.fused import actor_critic, halves
from rlrun.algos.fused.ppo import covers
from rlrun.algos.on_policy import Layout, Samples
from rlrun.maths.optimization import flatten
from rlrun.nets.fused import actor, threads
from tests.nets.helpers import collect, unsettle
from tests.support import assembled, assert_resumes_exactly, assert_same_run, train
from tests.toys import toy

# Adam would hide a gradient of the wrong scale, but with so large an eps it is nearly SGD.
SMALL = ["~tuned", "policy.hidden_sizes=[12,7]", "algo.optimizer_kwargs.eps=1", "algo.lr=0.04"]
PPO = [*SMALL, "algo=ppo", "batch_size=120", "algo.minibatch_size=50", "algo.update_epochs=3"]
PPO += ["algo.clip_range=0.05", "algo.max_grad_norm=null"]
OFF_POLICY = [*SMALL, "env=hopper", "algo.critic_hidden_sizes=[9,11]", "algo.minibatch_size=13"]
OFF_POLICY += ["algo.warmup_steps=30", "batch_size=18", "algo.lr=0.002", "algo.polyak=0.8"]
PICTURES = [
    *PPO,
    *toy("Aim", shown_as="image"),
    "policy=cnn",
    "baseline=shared",
    "algo.max_grad_norm=1",
]
PPO_STEPS = "algos.fused.ppo.steps"


def trained(words, epochs=2):
    """How every weight changed, and the last metrics."""
    with assembled(*words) as (algorithm, sampler, _):
        networks = torch.nn.ModuleDict(algorithm.networks())
        unsettle(networks)
        before = {name: weights.detach().clone() for name, weights in networks.named_parameters()}
        metrics = [algorithm.epoch(sampler, epoch / 4) for epoch in range(epochs)][-1]
    changes = {name: now.detach() - before[name] for name, now in networks.named_parameters()}
    return changes, metrics


@contextmanager
def watching(*functions):
    """Gives the set of those that have been called."""
    called = set()

    def watched(name, function):
        return lambda *args, **kwargs: called.add(name) or function(*args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        for name in functions:
            patch.setattr(f"rlrun.{name}", watched(name, resolve_name(f"rlrun.{name}")))
        yield called


def assert_equals_autograd(*words, through, epochs=2):
    """`through` names the functions that only the fused path calls."""
    with watching(*through) as called:
        expected, plain_metrics = trained([*words, "fused=false"], epochs)
        assert not called
        changes, metrics = trained(words, epochs)
        assert called == set(through)
    assert flatten([*expected.values()]).abs().max() > 1e-3
    for name, change in expected.items():
        allowed = 1e-3 * float(change.abs().sum()) / max(1, change.numel()) + 5e-7
        torch.testing.assert_close(changes[name], change, rtol=1e-3, atol=allowed, msg=name)
    assert metrics == pytest.approx(plain_metrics, rel=1e-3, abs=1e-5)
    return metrics


@pytest.mark.parametrize(
    "words",
    [
        "env=hopper baseline.optimizer_kwargs.eps=1 baseline.lr=0.02",
        "env=hopper algo.entropy_coeff=0.3 policy.activation=relu baseline.activation=relu",
        "env=hopper policy.min_std=0.9 policy.max_std=1.01 algo.max_grad_norm=0.5 algo.lr=0.1",
        "env=hopper policy.learn_std=false policy.hidden_sizes=[] baseline.hidden_sizes=[]",
        "env=hopper baseline.clip_range=0.02 baseline.optimizer_kwargs.eps=1 baseline.lr=0.05",
        "env=acrobot algo.entropy_coeff=0.3 algo.optimizer_kwargs.eps=1e-5 algo.lr=0.003",
        "env=acrobot algo.entropy_coeff=0.3 baseline=shared baseline.clip_range=0.02",
        "env=cartpole sampler=importance sampler.min_ess=0 algo.lr=0.1",
    ],
)
def test_ppo_and_its_baseline(words):
    through = [PPO_STEPS, *["nets.baselines.fitting"] * ("shared" not in words)]
    metrics = assert_equals_autograd(*PPO, *words.split(), through=through)
    assert metrics["clip_fraction"] > 0


@pytest.mark.parametrize(("name", "limit"), [("hopper", 4e-3), ("acrobot", 5e-5)])
def test_ppo_stops_at_the_same_kl(name, limit):
    words = f"env={name}", f"algo.target_kl={limit}"
    metrics = assert_equals_autograd(*PPO, *words, through=[PPO_STEPS])
    assert 1 < metrics["updates"] < 9


@pytest.mark.parametrize("policy", ["gru", "lstm"])
def test_ppo_with_a_recurrent_policy(policy):
    memory = [f"policy={policy}", "policy.memory_size=5", "policy.sequence_length=6"]
    through = [f"nets.fused.cells.{policy.title()}Cell.back"]
    short = "env=pendulum", "env.max_episode_length=7"
    assert_equals_autograd(*PPO, *short, *memory, through=through)


@pytest.mark.parametrize("words", ["", "policy=cnn_lstm policy.sequence_length=4"])
def test_a_minibatch_in_halves(words, monkeypatch):
    monkeypatch.setattr(halves, "CHUNK", 400)  # so that small pictures are halved, and again
    monkeypatch.setattr(actor, "SMALLEST_HALF", 1)
    through = ["algos.fused.halves.in_two_threads", "nets.fused.actor.in_two_threads"]
    assert_equals_autograd(*PICTURES, *words.split(), through=through, epochs=1)


@pytest.mark.parametrize(
    "words",
    [
        "algo=sac",
        "algo=sac policy.min_std=0.7 policy.max_std=1.2 algo.max_grad_norm=0.5 algo.n_step=3",
        "algo=sac policy.activation=tanh algo.critic_activation=tanh env.normalize_obs=true",
        "algo=sac algo.learn_temperature=false algo.temperature=0.3 algo.minibatch_size=1",
        "algo=td3",
        "algo=td3 algo.policy_delay=3 algo.target_noise=2 algo.target_noise_clip=1.5",
        "algo=td3 algo.critic_hidden_sizes=[] env.normalize_obs=true algo.optimizer=rmsprop",
    ],
)
def test_sac_and_td3(words):
    through = ["algos.fused.actor_critic.FusedActorCritic.update_critics"]
    assert_equals_autograd(*OFF_POLICY, *words.split(), through=through)


@pytest.mark.parametrize(
    "words",
    ["env=hopper", "env=acrobot policy.activation=relu", "env=hopper policy.learn_std=false"],
)
def test_the_fisher_product(words):
    with assembled("algo=trpo", "algo.fisher_fraction=1", *words.split()) as (trpo, sampler, _):
        policy = unsettle(trpo.policy)
        batch = collect(policy, sampler)
    samples = Samples.of(batch, Layout(batch, policy), policy)
    samples.weight.uniform_()
    v = torch.randn_like(flatten(policy.trainable()))
    products = []
    for policy.allow_fused_paths in (True, False):
        with watching("nets.fused.dense.Dense.tangent") as called:
            products.append(trpo.fisher_product(samples)(v))
        assert bool(called) == policy.allow_fused_paths
    torch.testing.assert_close(*products, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "word",
    [
        *("fused=false", "policy.activation=elu", "policy.std_source=shared", "policy.squash=true"),
        *("policy.std_parameterization=softplus", "algo.entropy_softplus=true", "policy=gru"),
        "algo.optimizer=sgd",
    ],
)
def test_what_it_does_not_cover_keeps_to_autograd(word):
    with assembled("algo=ppo", "env=pendulum", word) as (ppo, _, _):
        assert not covers(ppo.updater)


@pytest.mark.long
@pytest.mark.parametrize("name", ["sac", "td3", "cnn"])
def test_two_threads_give_the_results_of_one_and_resume_exactly(name, monkeypatch):
    monkeypatch.setattr(actor_critic, "WORTH_A_THREAD", 0)
    monkeypatch.setattr(halves, "CHUNK", 1000)
    monkeypatch.setattr(actor, "SMALLEST_HALF", 1)
    words = PICTURES if name == "cnn" else [*OFF_POLICY, f"algo={name}", "algo.optimizer=rmsprop"]
    monkeypatch.setattr(threads, "usable_cores", lambda: [0, 1])
    threads.second_thread.cache_clear()
    run = assert_resumes_exactly(*words, stop=2, end=3)
    assert threads.second_thread.cache_info().currsize == 1
    monkeypatch.setattr(threads, "usable_cores", lambda: [0])
    assert_same_run(train(*words, "n_epochs=3"), run)


LATE = """
import threading
from rlrun.nets.fused.threads import in_two_threads

def late():
    threading.main_thread().join()
    print(in_two_threads(abs, [-1, -2, -3], heavy=True))

threading.Thread(target=late).start()
"""


@pytest.mark.long
def test_two_threads_work_in_a_thread_that_outlives_the_main_one():
    assert subprocess.check_output([sys.executable, "-c", LATE], text=True) == "[1, 2, 3]\n"
