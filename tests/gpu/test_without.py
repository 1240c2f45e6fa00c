import pytest
import torch

from tests.support import TINY, cli, refused, table, train

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


def test_cuda_is_refused_with_what_would_work():
    assert "Use device=cpu" in refused("env=cartpole", "device=cuda")


def test_a_run_whose_config_says_cuda_evaluates_and_resumes_on_the_cpu():
    run = train("env=cartpole", *TINY, "device=cpu")
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("device: cpu", "device: cuda"))
    assert cli("eval", run, "--episodes=1").status == 0
    assert "Use device=cpu" in refused(f"resume={run}", "n_epochs=3")
    assert cli(f"resume={run}", "n_epochs=3", "device=cpu").status == 0
    assert len(table(run)) == 3
