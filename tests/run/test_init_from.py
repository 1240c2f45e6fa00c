import shlex

from tests.run.helpers import small
from tests.support import assert_same_run, checkpoints, cli, column, evaluate, refused, train


def test_a_new_run_starts_from_the_networks_and_statistics_and_counts_from_zero():
    source = train(*small("env.kwargs.offset=1000", "checkpoint.every=1"))
    for path, epoch in [(source, 2), (checkpoints(source)[0], 1)]:
        run = train(*small("env.kwargs.offset=1000", f"init_from={path}", algo="ppo"))
        assert column(run, "steps") == [96, 192]
        first = evaluate(run, "--checkpoint=0")["return_mean"]
        assert first == evaluate(source, f"--checkpoint={epoch}")["return_mean"]


def test_it_resumes_without_the_run_that_it_came_from():
    source = train(*small())
    whole, run = (train(*small(f"init_from={source}", f"n_epochs={n}")) for n in (2, 1))
    source.rename("gone")
    assert_same_run(train(f"resume={run}", "n_epochs=2", "trust=true"), whole)


def test_a_baseline_of_another_kind_starts_afresh_and_the_run_says_so():
    source = train(*small("baseline=linear_feature"))
    assert (
        "for lack of a match there: baseline" in cli(*small(f"init_from={source}", algo="ppo")).out
    )


def test_a_policy_that_is_built_differently_is_refused_with_the_words_to_add():
    source = train(*small("policy.hidden_sizes=[5]", "policy.activation=relu"))
    fix = refused(*small(f"init_from={source}")).partition("Add: ")[2]
    assert cli(*small(f"init_from={source}", *shlex.split(fix))).status == 0
    other = small(f"init_from={source}", *shlex.split(fix), env="cartpole")
    assert "spaces must match" in refused(*other)
