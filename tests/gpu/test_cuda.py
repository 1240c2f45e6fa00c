"""`device=cuda`. With no GPU these skip, unless run with `-p tests.gpu.stand_in`."""

import pytest
import torch

from tests.algos.test_contract import CASES, OFF_POLICY, SMALL_MEMORY
from tests.support import ROOT, TINY, assembled, checkpoints, cli, column, evaluate, table, train
from tests.toys import toy

PENDULUM = ["env=pendulum", "env.max_episode_length=25"]
PICTURES = [*toy("Aim", shown_as="image"), "policy=cnn", "policy.hidden_sizes=[16]"]
ONE_PASS = ["algo=ppo", "algo.update_epochs=1"]
OWN = ["--config-dir", str(ROOT / "docs" / "examples"), "env=cartpole"]
RUNS = {name: [*words, *PENDULUM] for name, words in CASES.items()} | {
    "cnn ppo": [*ONE_PASS, *PICTURES, "baseline=shared"],
    "cnn sac": ["algo=sac", *OFF_POLICY, *PICTURES],
    "lstm trpo": ["algo=trpo", "env=cartpole", "policy=lstm", *SMALL_MEMORY, "baseline=shared"],
    "gru bc": [*CASES["bc"], *PENDULUM, "policy=gru", *SMALL_MEMORY, "algo.loss=mse"],
    "gaussian baseline": [*ONE_PASS, *PENDULUM, "baseline=gaussian_mlp", "algo.optimizer=sgd"],
    "max entropy": [*ONE_PASS, *PENDULUM, "algo.entropy_method=max", "algo.entropy_coeff=0.1"],
    "no baseline": ["algo=vpg", "env=cartpole", "baseline=zero"],
    "codesign": [*ONE_PASS, "env=mass_spring", "policy=codesign", "env.max_episode_length=25"],
    "workers": [*ONE_PASS, *PICTURES, "sampler=process", "sampler.n_workers=1"],
    "own policy and baseline": [*OWN, "algo=trpo", "policy=fourier", "baseline=by_step"],
    "own algorithm": [*OWN, "algo=reinforce"],
}


@pytest.fixture(autouse=True)
def gpu(request):
    if not (torch.cuda.is_available() or "stand_in" in request.fixturenames):
        pytest.skip("needs a GPU")


def figures(row):
    return {name: float(cell) for name, cell in row.items() if cell}


@pytest.mark.parametrize("name", RUNS)
def test_it_trains_as_on_the_cpu_and_goes_on_with_either(name):
    words = [*TINY, *RUNS[name], "n_epochs=1", "log.every=1", "eval.every=2", "eval.episodes=1"]
    for device in ("cpu", "cuda"):
        result = cli(*words, f"device={device}", f"run_dir={device}")
        assert result.status == 0, result.err
    assert figures(table("cuda")[0]) == pytest.approx(figures(table("cpu")[0]), rel=0.02, abs=1e-3)
    networks = torch.load(checkpoints("cuda")[0] / "networks.pt", weights_only=True)
    assert all(tensor.is_cpu for network in networks.values() for tensor in network.values())
    for epochs, device in ((2, "cuda"), (3, "cpu")):
        result = cli("resume=cuda", f"n_epochs={epochs}", f"device={device}", "trust=true")
        assert result.status == 0, result.err
    assert column("cuda", "epoch") == [1, 2, 3]


@pytest.mark.parametrize("name", ["ppo", "trpo", "sac", "td3", "gail"])
def test_every_network_is_on_the_device(name):
    with assembled(*TINY, *RUNS[name], "device=cuda") as (algorithm, _, _):
        networks = algorithm.networks()
    del networks["rewards"]  # whose statistics only NumPy reads
    assert not any(t.is_cpu for network in networks.values() for t in network.state_dict().values())


def test_a_run_from_the_gpu_evaluates_and_starts_another():
    run = train(*TINY, *RUNS["ppo"], "device=cuda")
    assert evaluate(run, "--episodes=2")["length_mean"] == 25
    assert len(table(train(*TINY, *RUNS["ppo"], "device=cuda", f"init_from={run}"))) == 2
