import json

import pytest

from tests.run.helpers import small
from tests.support import checkpoints, cli, column, evaluate, files, refused, start, train


@pytest.mark.long
def test_a_new_process_scores_an_early_checkpoint_as_the_run_did():
    # Far from zero, so that any other statistics than that checkpoint's would show.
    run = train(*small("env.kwargs.offset=1000", "eval.every=1", "checkpoint.every=1"))
    before = files(run)
    out, _ = start("eval", checkpoints(run)[0], "--json", "--trust").communicate()
    early, late = column(run, "eval/return_mean")
    assert json.loads(out)["return_mean"] == early != late
    assert evaluate(run, "--checkpoint=1") == json.loads(out)
    assert evaluate(run)["return_mean"] == late
    assert files(run) == before


def test_only_the_result_goes_to_standard_output():
    run = train(*small("env.kwargs.chatty=true", env="Counting"))
    figures = {"return_mean": 5, "return_std": 0, "length_mean": 5, "episodes": 7}
    assert evaluate(run, "--episodes=7") == figures | {"epoch": 2, "steps": 192}
    assert cli("eval", run, "--trust").out.splitlines()[1:] == ["return  5 +/- 0", "length  5"]


def test_it_is_repeatable_and_its_flags_change_the_episodes():
    run = train(*small())
    flags = [[], ["--seed=0"], ["--seed=1"], ["--stochastic"]]
    plain, same, reseeded, sampled = (evaluate(run, *f)["return_mean"] for f in flags)
    assert plain == same
    assert len({plain, reseeded, sampled}) == 3


def test_bad_flags_say_what_there_is():
    run = train(*small(env="cartpole"))
    for flag, advice in [
        ("--checkpoint=1", "Other saved epochs: 2"),
        ("--checkpoint=best", "eval.every"),
        ("--checkpoint=newest", "a whole number or 'last' or 'best'"),
        ("--episodes=0", "--episodes=0 is not allowed"),
        ("--seed=-1", "--seed=-1 is not allowed"),
    ]:
        assert advice in refused("eval", run, flag)
    assert "already one checkpoint" in refused("eval", checkpoints(run)[0], "--checkpoint=best")


@pytest.mark.parametrize("command", ["eval {}", "resume={} n_epochs=3"])
def test_an_edited_network_shape_is_caught(command):
    run = train(*small("policy.hidden_sizes=[47]", "run_dir=run", env="cartpole"))
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("- 47", "- 48"))
    assert "policy.hidden_sizes is [47] there, not [48]" in refused(*command.format("run").split())
