"""Each compiled update is held to its eager self, by training with `fused` on and off."""

import subprocess
import sys

import pytest
import torch

from rlrun.algos import updater
from rlrun.compile import native
from rlrun.compile.program import Program
from rlrun.maths.optimization import flatten
from rlrun.nets import actors, threads
from rlrun.nets.policy import NetworkPolicy
from tests.nets.helpers import unsettle
from tests.support import assembled, assert_resumes_exactly, assert_same_run, train
from tests.toys import needs, toy

# Adam would hide a gradient of the wrong scale, but with so large an eps it is nearly SGD.
SMALL = ["~tuned", "policy.hidden_sizes=[12,7]", "algo.optimizer_kwargs.eps=1", "algo.lr=0.04"]
PPO = ["algo=ppo", "tuned=ppo/plain", *SMALL[1:], "batch_size=120", "algo.minibatch_size=50"]
PPO += ["algo.update_epochs=3", "algo.clip_range=0.05", "algo.max_grad_norm=null"]
OFF_POLICY = [*SMALL, "env=hopper", "algo.critic_hidden_sizes=[9,11]", "algo.minibatch_size=13"]
OFF_POLICY += ["algo.warmup_steps=30", "batch_size=18", "algo.lr=0.002", "algo.polyak=0.8"]
REPLAY = [*SMALL, "algo.minibatch_size=13", "algo.warmup_steps=20", "batch_size=18"]
PICTURES = [
    *PPO,
    *toy("Aim", shown_as="image"),
    "policy=cnn",
    "baseline=shared",
    "algo.max_grad_norm=1",
]
TRPO = ["~tuned", "algo=trpo", "batch_size=120", "algo.cg_iterations=3", "algo.cg_damping=1"]
TRPO += ["baseline=linear_feature"]
IMITATING = ["env=pendulum", *needs("bc"), "batch_size=60", "sampler.n_envs=2"]
SHORT = "env=pendulum env.max_episode_length=7 policy.memory_size=5 policy.sequence_length=6"
POLICY, VALUE, GAUSSIAN = (
    "PolicyUpdater.gradient_step",
    "MlpBaseline.gradient_step",
    "GaussianMlpBaseline.gradient_step",
)


class Smooth(torch.nn.Tanh):
    def __init__(self, inplace):
        super().__init__()


def own_policy(**keys):
    added = (f"+policy.{key}={value}" for key, value in keys.items())
    return ["policy=random", "policy._target_=tests.compile.networks.Normed", *added]


def trained(words):
    """How every weight has changed after each epoch, and that epoch's metrics."""
    results = []
    with assembled(*words) as (algorithm, sampler, _):
        networks = torch.nn.ModuleDict(algorithm.networks())
        unsettle(networks)
        before = {name: weights.detach().clone() for name, weights in networks.named_parameters()}
        for epoch in range(2):
            metrics = algorithm.epoch(sampler, epoch / 4)
            changes = {name: x.detach() - before[name] for name, x in networks.named_parameters()}
            results.append((changes, metrics))
    return results


def assert_close(results, expected):
    assert flatten([*expected[-1][0].values()]).abs().max() > 1e-3
    for (changes, metrics), (plain_changes, plain_metrics) in zip(results, expected, strict=True):
        for name, change in plain_changes.items():
            allowed = 1e-3 * float(change.abs().sum()) / max(1, change.numel()) + 5e-7
            torch.testing.assert_close(
                changes[name], change, rtol=1e-3, atol=allowed, msg=f"{name}: {{}}".format
            )
        assert metrics == pytest.approx(plain_metrics, rel=1e-3, abs=1e-5)


def case(base, words, *functions, long=True):
    name = " ".join([next(word for word in base if word.startswith("algo=")), words])
    return pytest.param(
        [*base, *words.split()], functions, id=name, marks=[pytest.mark.long] * long
    )


def ppo(words, long=True):
    return case(PPO, words, POLICY, *[VALUE] * ("baseline=shared" not in words), long=long)


def off_policy(algo, words="", long=True):
    return case([*OFF_POLICY, f"algo={algo}"], words, f"{algo.upper()}.gradient_step", long=long)


CASES = [
    ppo("env=hopper", long=False),
    ppo("env=hopper algo.entropy_coeff=0.3 policy.activation=relu baseline.activation=relu"),
    ppo("env=hopper policy.activation=elu baseline.activation=gelu policy.squash=true"),
    ppo(
        "env=hopper policy.activation=silu baseline.activation=leaky_relu "
        "policy.std_source=network algo.lr=0.005"
    ),
    ppo(
        "env=hopper policy.std_parameterization=softplus algo.entropy_softplus=true "
        "algo.entropy_coeff=1"
    ),
    ppo("env=hopper policy.min_std=0.9 policy.max_std=1.01 algo.max_grad_norm=0.5 algo.lr=0.1"),
    ppo("env=hopper policy.learn_std=false policy.hidden_sizes=[] baseline.hidden_sizes=[]"),
    ppo("env=hopper baseline.clip_range=0.02"),
    ppo("env=hopper algo.target_kl=4e-3"),
    ppo("env=acrobot algo.target_kl=5e-5"),
    ppo("env=hopper algo.target_kl=2e-3 algo.optimizer=rmsprop"),
    ppo("env=acrobot algo.entropy_coeff=0.3 algo.optimizer_kwargs.eps=1e-5 algo.lr=0.003"),
    ppo("env=acrobot algo.entropy_coeff=0.3 baseline=shared baseline.clip_range=0.02"),
    ppo(
        "env=hopper algo.clip_range_schedule=cosine algo.lr_schedule=linear algo.entropy_coeff=0.3 "
        "algo.entropy_coeff_schedule=linear"
    ),
    ppo("env=cartpole sampler=importance sampler.min_ess=0 algo.lr=0.1"),
    ppo("env=cartpole batch_episodes=7 batch_size=null algo.lr=0.2"),
    ppo(f"policy=gru {SHORT}"),
    ppo(f"policy=lstm {SHORT}"),
    ppo(f"policy=lstm policy.memory=lnlstm baseline=shared {SHORT}"),
    ppo("env=pendulum algo._target_=tests.compile.networks.Annealed batch_size=136 algo.lr=0.15"),
    case(PPO, "env=hopper baseline=gaussian_mlp", POLICY, GAUSSIAN),
    case([*PPO, *toy("varied")], "algo.lr=0.3", POLICY, VALUE),
    case([*PPO, *toy("varied")], "env.kwargs.actions=mixed", POLICY, VALUE),
    case([*PPO, *toy("varied", pixels=True, actions="mixed")], "policy=cnn", POLICY, VALUE),
    case(PICTURES, "", POLICY),
    case([*SMALL, "algo=a2c"], "env=pendulum", POLICY, VALUE),
    case([*SMALL, "algo=ppo_penalty"], "env=pendulum batch_size=120", POLICY, VALUE),
    case(TRPO, "env=hopper", "TRPO.kl_hessian_product", long=False),
    case(TRPO, "env=acrobot policy.activation=relu", "TRPO.kl_hessian_product"),
    case(TRPO, f"policy=gru {SHORT}", "TRPO.kl_hessian_product"),
    case([*SMALL, "algo=bc", *IMITATING], "", "BC.gradient_step"),
    case([*SMALL, "algo=bc", *IMITATING], f"algo.loss=mse policy=gru {SHORT}", "BC.gradient_step"),
    case([*SMALL, "algo=gail_ppo", *IMITATING], "", POLICY, GAUSSIAN, "GailPPO.discriminator_step"),
    off_policy("sac", long=False),
    off_policy("sac", "policy.min_std=0.7 policy.max_std=1.2 algo.max_grad_norm=0.5 algo.n_step=3"),
    off_policy("sac", "policy.activation=tanh algo.critic_activation=elu env.normalize_obs=false"),
    off_policy("sac", "algo.learn_temperature=false algo.temperature=0.3 algo.minibatch_size=1"),
    off_policy("td3"),
    off_policy("td3", "algo.policy_delay=3 algo.target_noise=2 algo.target_noise_clip=1.5"),
    off_policy("td3", "algo.critic_hidden_sizes=[] algo.optimizer=rmsprop"),
    off_policy("tqc", "algo.n_quantiles=5 algo.replay=prioritized algo.critic_layer_norm=true"),
    off_policy("sac", "policy=gru policy.memory_size=5 policy.sequence_length=3"),
    case([*OFF_POLICY[:-1], "algo=crossq"], "", "CrossQ.gradient_step"),
    case([*REPLAY[2:], "~tuned", "algo=td7"], "env=hopper policy.width=9", "TD7.gradient_step"),
    case([*REPLAY, "algo=dqn"], "env=acrobot algo.target_interval=2", "DQN.gradient_step"),
    case([*REPLAY, "algo=rainbow"], "env=acrobot algo.n_atoms=4", "DQN.gradient_step"),
    case([*REPLAY, "algo=dqn"], "env=acrobot algo.values=categorical", "DQN.gradient_step"),
    case(PPO, "env=pendulum OWN", POLICY, VALUE),
    case([*OFF_POLICY, "algo=sac"], "OWN", "SAC.gradient_step"),
]


@pytest.mark.parametrize(("words", "functions"), CASES)
def test_compiled_equals_eager(words, functions, monkeypatch):
    if "OWN" in words:
        words = [word for word in words[:-1] if not word.startswith("policy.")]
        words += own_policy(squash="algo=sac" in words)
    if "env.kwargs.pixels=True" in words:  # rounding would switch one of so many units on or off
        monkeypatch.setattr(torch.nn, "ReLU", Smooth)
    if VALUE in functions or GAUSSIAN in functions:
        words = [*words, "baseline.optimizer_kwargs.eps=1", "baseline.lr=0.03"]
    built, build = set(), Program.__init__
    monkeypatch.setattr(
        Program, "__init__", lambda *given, **how: built.add(given[3]) or build(*given, **how)
    )
    expected = trained([*words, "fused=false"])
    assert not built
    assert_close(trained([*words, "fused=true"]), expected)
    assert {name for name in built if not name.endswith(".action_and_state")} == set(functions)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert_close(trained([*words, "fused=true"]), expected)
    metrics = expected[-1][1]
    if "algo.clip_range=0.05" in words and "algo.target_kl=5e-5" not in words:
        assert metrics["clip_fraction"] > 0
    if any("target_kl" in word for word in words):
        assert 1 < metrics["updates"] < 9


@pytest.mark.parametrize("words", ["", "policy=cnn_lstm policy.sequence_length=4"])
def test_a_minibatch_in_halves_equals_a_whole_one(words, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(NetworkPolicy, "splits_across_threads", False)
        expected = trained([*PICTURES, *words.split()])[:1]
    monkeypatch.setattr(updater, "CHUNK", 400)  # so that small pictures are halved, and again
    monkeypatch.setattr(actors, "SMALLEST_HALF", 1)
    monkeypatch.setattr(threads, "busy_cores", lambda: 2)
    threads.second_thread.cache_clear()
    assert_close(trained([*PICTURES, *words.split()])[:1], expected)
    assert threads.second_thread.cache_info().currsize == 1


@pytest.mark.long
@pytest.mark.parametrize("name", ["sac", "td3", "cnn"])
def test_two_threads_give_the_results_of_one_and_resume_exactly(name, monkeypatch):
    monkeypatch.setattr(native, "_SHARED_PRODUCT", 1)
    monkeypatch.setattr(native, "_SHARED_LOOP", 50)
    monkeypatch.setattr(updater, "CHUNK", 1000)
    monkeypatch.setattr(actors, "SMALLEST_HALF", 1)
    words = PICTURES if name == "cnn" else [*OFF_POLICY, f"algo={name}", "fused=true"]
    module = threads if name == "cnn" else native
    monkeypatch.setattr(module, "busy_cores", lambda: 2)
    run = assert_resumes_exactly(*words, stop=2, end=3)
    monkeypatch.setattr(module, "busy_cores", lambda: 1)
    assert_same_run(train(*words, "n_epochs=3"), run)


LATE = """
import threading
from rlrun.nets.threads import in_two_threads

def late():
    threading.main_thread().join()
    print(in_two_threads(abs, [-1, -2, -3], heavy=True))

threading.Thread(target=late).start()
"""


@pytest.mark.long
def test_two_threads_work_in_a_thread_that_outlives_the_main_one():
    assert subprocess.check_output([sys.executable, "-c", LATE], text=True) == "[1, 2, 3]\n"
