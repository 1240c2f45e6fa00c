"""The off-policy algorithms with their default settings, on three seeds."""

import numpy as np
import pytest

from tests.support import score
from tests.toys import toy

pytestmark = pytest.mark.slow

SEEDS = 21, 22, 23  # tune on others
every_seed = pytest.mark.parametrize("seed", [f"seed={seed}" for seed in SEEDS])
HIDDEN = "env.wrappers=[tests.toys.goals.NoVelocity]"


def mean_return(*words, episodes=20):
    scores = [score(*words, f"seed={seed}", episodes=episodes) for seed in SEEDS]
    return np.mean([each["return_mean"] for each in scores])


@every_seed
@pytest.mark.parametrize(
    ("words", "least"),
    [
        ("env=cartpole total_steps=100000", 475),
        ("env=acrobot", -85),
        ("env=mountain_car", -115),
        ("env=gym env.id=LunarLander-v3", 180),
    ],
)
def test_dqn_solves_classic_control(words, least, seed):
    assert score("algo=dqn", *words.split(), seed, episodes=30)["return_mean"] >= least


def test_rainbow_beats_dqn_from_pixels():
    words = [*toy("Falling"), "env.frame_stack=2", "total_steps=20000"]
    rainbow, dqn = (mean_return(f"algo={a}", *words, episodes=1000) for a in ("rainbow", "dqn"))
    assert rainbow > dqn


@every_seed
def test_only_hindsight_solves_fifteen_bits(seed):
    words = ["algo=dqn", *toy("Bits"), "total_steps=60000", seed]
    assert score(*words, "algo.replay=her", episodes=100)["success_rate"] >= 0.9
    assert score(*words, episodes=100)["success_rate"] < 0.1


@every_seed
@pytest.mark.parametrize(
    ("words", "least"),
    [
        ("algo=sac env=pendulum", -250),
        ("algo=dqn env=cartpole total_steps=100000", 400),
    ],
)
def test_only_a_recurrent_policy_does_without_velocities(words, least, seed):
    mlp, gru = (score(*words.split(), HIDDEN, f"policy={name}", seed) for name in ("mlp", "gru"))
    assert mlp["return_mean"] < least <= gru["return_mean"]


def test_half_cheetah_in_a_hundred_thousand_steps():
    words = "env=half_cheetah", "total_steps=100000"
    sac, tqc, crossq = (mean_return(f"algo={name}", *words) for name in ("sac", "tqc", "crossq"))
    assert min(sac, tqc) >= 5500 and crossq >= sac


def test_td7_on_half_cheetah():
    assert score("algo=td7", "env=half_cheetah", "total_steps=300000")["return_mean"] >= 12_000
