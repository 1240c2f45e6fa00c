"""A cue must be named 20 steps after it was shown.

Actions are sampled, since the likeliest ones of an untrained network can follow the cue by luck.
"""

import pytest

from tests.support import score
from tests.toys import toy

pytestmark = pytest.mark.slow

STEPS = {"ppo": 20_000, "trpo": 120_000}


def success(algo, policy):
    words = [*toy("Cue", pixels="cnn" in policy), f"algo={algo}", f"policy={policy}"]
    words += [f"total_steps={STEPS[algo]}", "eval.stochastic=true"]
    return score(*words, episodes=400)["return_mean"]


@pytest.mark.parametrize("policy", ["gru", "lstm", "lnlstm", "cnn_lstm", "cnn_lnlstm"])
def test_every_recurrent_policy_remembers_under_ppo(policy):
    assert success("ppo", policy) > 0.95


@pytest.mark.parametrize("policy", ["gru", "lstm"])
def test_gru_and_lstm_remember_under_trpo(policy):
    assert success("trpo", policy) > 0.95


@pytest.mark.parametrize("algo", STEPS)
def test_an_mlp_stays_at_chance(algo):
    assert success(algo, "mlp") == pytest.approx(0.5, abs=0.08)
