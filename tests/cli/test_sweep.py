from pathlib import Path

from tests.run.helpers import small
from tests.support import assert_same_run, cli, column, files, refused, train


def jobs(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.is_dir())


def test_two_of_four_jobs_fail_and_the_others_equal_standalone_runs():
    words = small(algo="vpg", env="GlobalNoise")
    result = cli("-m", *words, "algo.lr=1e6,0.01", "seed=0,1", "run_dir=sweep")
    assert result.status == 1
    summary = result.err.partition("2 of 4 jobs failed:")[2]
    for seed in (0, 1):
        assert f"lr-1000000.0_seed-{seed}: The update diverged" in summary
        assert_same_run(f"sweep/lr-0.01_seed-{seed}", train(*words, "algo.lr=0.01", f"seed={seed}"))


def test_the_same_sweep_again_skips_what_has_finished():
    words = ["-m", *small("run_dir=a sweep, é=1")]
    folder = train(*words, "algo=vpg,trpo")
    assert jobs(folder) == ["trpo", "vpg"]
    before = files(folder / "vpg")
    assert train(*words, "algo=vpg,trpo,ppo") == folder
    assert files(folder / "vpg") == before
    assert jobs(folder) == ["ppo", "trpo", "vpg"]
    assert "other than a sweep" in refused(*words, "run_dir=.")


def test_values_that_clean_to_the_same_name_get_short_separate_folders():
    names = ["x" * 200 + " 1", "x" * 200 + "-1"]
    for length, name in enumerate(names, 3):
        Path(name).write_text(str(length))  # a relative path, read by the environment
    files_swept = "env.kwargs.file=" + ",".join(f"'{name}'" for name in names)
    folder = train("-m", *small(files_swept, "n_epochs=1", env="Counting"))
    assert folder == Path("runs/sweep-1").resolve()
    assert all(len(name) < 80 for name in jobs(folder))
    assert sorted(column(folder / name, "length_mean") for name in jobs(folder)) == [[3], [4]]


def test_a_sweep_may_leave_the_recipe_out():
    folder = train("-m", *small("experiment=null,trpo_swimmer", "n_epochs=1", env="cartpole"))
    assert jobs(folder) == ["no-experiment", "trpo_swimmer"]
