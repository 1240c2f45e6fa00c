import json

from tests.run.helpers import small
from tests.support import assert_same_run, cli, column, refused, train


def record(run):
    return json.loads((run / "run.json").read_text())


def test_a_run_ends_with_the_first_epoch_that_reaches_the_return():
    words = small("n_epochs=8", env="cartpole")
    whole = train(*words)
    returns = column(whole, "return_recent")
    goal = max(returns[:-1])
    epochs = returns.index(goal) + 1
    assert epochs > 1
    run = train(*words, f"stop.return_recent={goal}")
    assert column(run, "return_recent") == returns[:epochs]
    assert record(run)["status"] == "finished"
    assert record(run)["stopped_by"].startswith("stop.return_recent")

    assert "has finished" in cli(f"resume={run}").out
    assert "raise that or make it null" in refused(f"resume={run}", "n_epochs=20")
    assert_same_run(train(f"resume={run}", "stop.return_recent=null"), whole)
    assert record(run)["stopped_by"] is None


def test_the_minutes_count_over_all_resumes_and_the_last_row_is_written():
    run = train(*small("n_epochs=9", "log.every=5", "stop.minutes=1e-9", env="cartpole"))
    assert column(run, "epoch") == [1]
    assert "has finished" in cli(f"resume={run}").out
    assert column(train(f"resume={run}", "stop.minutes=60"), "epoch") == [5, 9]
    assert "stop.minutes=0 is not allowed" in refused(*small("stop.minutes=0"))
