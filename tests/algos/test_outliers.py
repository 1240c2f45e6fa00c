"""Outliers spoil nothing, rare ones count, and observations may come in any units."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import rlrun
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.maths.outliers import FEW
from rlrun.nets.normalizers import Moments, Preprocessor, RewardScaler
from tests.support import assembled, assert_resumes_exactly, cli, column, evaluate, train
from tests.toys import expert, toy

LARGEST = float(np.finfo(np.float32).max)
ON_POLICY = ["batch_size=500", "n_epochs=16", "sampler.n_envs=4", "algo.discount=0.5"]
OFF_POLICY = [
    *("total_steps=1000", "batch_size=200", "algo.warmup_steps=200", "algo.lr=3e-3"),
    *("policy.hidden_sizes=[32,32]", "algo.critic_hidden_sizes=[32,32]", "algo.minibatch_size=64"),
]
LEARNERS = {
    "ppo": [*ON_POLICY, "algo.lr=1e-3"],
    "trpo": ON_POLICY,
    "vpg": [*ON_POLICY, "algo.lr=0.01"],
    "gail": [*ON_POLICY, "n_epochs=24", expert("follow")],
    "sac": OFF_POLICY,
    "td3": OFF_POLICY,
}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def learns(algo, *words):
    """Returns what it warned of."""
    result = cli(f"algo={algo}", *LEARNERS[algo], *words, "run_dir=run")
    assert result.status == 0, result.err
    # Evaluation's first 10 steps come before any fault.
    assert evaluate("run", "--episodes=1")["return_mean"] > -2.5
    return result.err


@pytest.mark.long
@pytest.mark.parametrize(
    ("algo", "kind", "size", "step"),
    [
        ("ppo", "observation", 1e9, 13),
        ("ppo", "reward", -1e9, 13),
        ("sac", "reward", -LARGEST, 213),
        long("ppo", "observation", LARGEST, 213),
        long("trpo", "observation", -1e4, 13),
        long("trpo", "reward", LARGEST, 213),
        long("vpg", "observation", 1e9, 13),
        long("vpg", "reward", -LARGEST, 13),
        long("gail", "observation", 1e9, 13),
        long("sac", "observation", LARGEST, 213),
        long("td3", "observation", 1e9, 13),
        long("td3", "reward", 1e9, 13),
    ],
)
def test_it_learns_on_after_outliers_and_names_the_step(algo, kind, size, step):
    warnings = learns(algo, *toy("Dial", faults=[step, step + 4], **{kind: size}))
    place = f"step {step} of environment 0 (step 3 of its episode)"
    assert f"The {kind} at {place} is an outlier: {size:.3g}" in warnings
    assert warnings.count("is an outlier") <= 3
    if kind == "reward":
        assert max(map(abs, column("run", "return_mean"))) > abs(size) / 100


@pytest.mark.long
@pytest.mark.parametrize(
    ("algo", "unit", "offset"),
    [("sac", 1e4, 1e6), ("td3", 1e-7, 0), long("sac", 1e-7, 1e-5), long("td3", 1e20, 0)],
)
def test_observations_may_come_in_any_units(algo, unit, offset):
    assert "an outlier" not in learns(algo, *toy("Dial", unit=unit, offset=offset))


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_the_defaults_learn_raw_units_in_8000_steps(algo):
    run = train(f"algo={algo}", *toy("Dial", unit=1e4, offset=1e6), "total_steps=8000")
    assert column(run, "return_recent")[-1] > -2.5


@pytest.mark.parametrize("algo", ["ppo", long("sac")])
def test_a_resume_remembers_the_outliers_and_what_is_tiny(algo):
    faulty = toy("Dial", unit=1e-7, faults=[13, 102, 104], observation=1.0, reward=1e9)
    words = [word for word in LEARNERS[algo] if "total_steps" not in word]
    size = ["batch_size=50", "sampler.n_envs=1", *["algo.warmup_steps=60"] * (algo == "sac")]
    assert_resumes_exactly(f"algo={algo}", *words, *faulty, *size)


@pytest.mark.parametrize(("algo", "prize"), [("ppo", 1e4), long("ppo", 1), long("sac", 100)])
def test_a_sparse_reward_and_a_range_that_grows_are_real(algo, prize):
    words = "n_epochs=5", "batch_size=200", "sampler.n_envs=1", "env.normalize_reward=true"
    result = cli(f"algo={algo}", *toy("Awakening", quiet=500, prize=prize), *words, "run_dir=run")
    assert (result.status, "an outlier" in result.err) == (0, False)
    variance = rlrun.load_policy("run", trust=True).network.inputs.vector_moments.variance
    assert variance.tolist() == pytest.approx([1000**2 / 6, 7000**2 / 4], rel=0.15)


def test_the_explorer_and_the_fused_update_keep_up_with_the_statistics():
    words = *toy("Dial", unit=1e4, offset=1e6), *OFF_POLICY, "algo.warmup_steps=0", "batch_size=20"
    results = []
    for fused in ("true", "false"):
        with assembled("algo=sac", *words, f"fused={fused}") as (algorithm, sampler, _):
            results.append(algorithm.epoch(sampler, 0.0))
    assert results[0] == pytest.approx(results[1], rel=1e-3)


def test_what_gail_pays_for_a_termination_is_no_outlier():
    words = *toy("Dial"), expert("follow"), "algo.discount=0.9999", "n_epochs=3"
    result = cli("algo=gail", *words, "batch_size=45", "sampler.n_envs=1", "run_dir=run")
    assert (result.status, "an outlier" in result.err) == (0, False)


def moments_of(rows, batch_size, space=None):
    space = space or Box(-np.inf, np.inf, rows.shape[1:])
    inputs = Preprocessor(ObservationCodec(space, ActionCodec(Discrete(2), 1.0)), normalize=True)
    for batch in torch.from_numpy(rows).float().split(batch_size):
        inputs.update(batch)
    return inputs.image_moments[0] if inputs.image_shapes else inputs.vector_moments


@pytest.mark.parametrize("batch_size", [1, 8, 500])
def test_rare_and_heavy_tailed_values_are_all_counted(batch_size):
    rng = np.random.default_rng(0)
    flag, contact = rng.random((2, 1500)) < [[0.002], [0.02]]
    late = np.arange(1500) > 1000
    columns = flag, 300 * contact * rng.lognormal(size=1500), 5 + late * rng.normal(size=1500)
    rows, plain = np.stack(columns, 1), Moments(3)
    for batch in torch.from_numpy(rows).float().split(batch_size):
        plain.update(batch)
    assert moments_of(rows, batch_size).variance.equal(plain.variance)


@pytest.mark.parametrize("batch_size", [1, 8, 500])
@pytest.mark.parametrize("first", [0, 3, 300])
@pytest.mark.parametrize("reading", [0, 1e9, -LARGEST])
def test_a_fault_may_come_at_any_time(batch_size, first, reading):
    rows = np.random.default_rng(0).normal(1e4, 1, (500, 2))
    rows[[first, first + 50, first + 51], 0] = reading
    moments = moments_of(rows, batch_size)
    assert moments.mean.tolist() == pytest.approx([1e4, 1e4], abs=0.2)
    assert moments.variance.tolist() == pytest.approx([1, 1], abs=0.2)


def test_a_fault_that_keeps_coming_rarely_never_passes_for_real():
    rows = np.random.default_rng(0).normal(size=(100_000, 1))
    rows[::2000] = 1e9
    assert moments_of(rows, 2000).variance.item() == pytest.approx(1, abs=0.05)


def test_an_outlying_pixel_is_left_out():
    rows = np.random.default_rng(0).normal(size=(100, 2 * 6 * 6))
    rows[40, 5] = 1e9
    moments = moments_of(rows, 50, Box(-np.inf, np.inf, (2, 6, 6)))
    assert moments.variance.tolist() == pytest.approx([1, 1], abs=0.1)


def screened(*batches):
    scaler = RewardScaler(normalize_reward=False, reward_scale=1.0, reward_clip=None)
    for batch in batches:
        scaler.screen(np.array(batch, float))
    return scaler


@pytest.mark.parametrize("prize", [1, 100, 1e4])
def test_the_first_sparse_reward_is_learned_from_whole(prize):
    assert screened([0] * 100_000, [prize])(np.array([prize])) == prize


def test_a_huge_reward_is_cut_down_until_it_has_come_often():
    usual, huge = [-1] * 100, np.array([1e7])
    assert screened(usual, [1e7] * FEW)(huge) == 100
    assert screened(usual, [1e7] * FEW, [1e7])(huge) == 1e7


def test_a_fault_before_any_reward_is_found_out_by_the_real_ones():
    assert screened([0] * 100, [-1e9])(np.array([-1e9])) == -100
    assert screened([0] * 100, [-1e5], [1] * 8)(np.array([-1e5])) == -100


@pytest.mark.parametrize(("size", "real"), [(1e5, True), (1e9, False)])
def test_a_plausible_prize_is_real_on_its_third_occasion(size, real):
    scaler, restored = (
        RewardScaler(normalize_reward=False, reward_scale=1.0, reward_clip=None) for _ in range(2)
    )
    prize = np.array([size])
    for _ in range(3):
        scaler.screen(np.array([*[-1.0] * 50, size, size]))
        held = scaler(prize)
    restored.load_state_dict(scaler.state_dict())
    assert held == restored(prize) == (size if real else 100)
