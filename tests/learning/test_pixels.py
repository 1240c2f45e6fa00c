"""Name the quarter of a noisy picture in which a square lies. Chance is 25%."""

import pytest

from tests.support import score
from tests.toys import toy

pytestmark = pytest.mark.slow


# 36 pixels a side is the least that takes the Nature network's own strides.
@pytest.mark.parametrize(("policy", "side"), [("cnn", 36), ("impala", 16)])
def test_both_convolutional_policies_find_the_square(policy, side):
    words = [*toy("Quadrant", side=side), "algo=ppo", f"policy={policy}", "total_steps=16_000"]
    assert score(*words, "eval.stochastic=true", episodes=400)["return_mean"] > 0.95
