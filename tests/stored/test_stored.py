"""Runs that earlier releases saved open for ever."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

import rlrun
from rlrun.envs.mujoco.task import mujoco_version
from rlrun.run import upgrade
from rlrun.run.directory import RunDirectory
from rlrun.run.upgrade import Added
from rlrun.sweep.record import SweepRecord
from tests.run.helpers import small
from tests.stored.make import OWN_CODE, RUNS, behaviour, make, printed
from tests.support import ROOT, assert_same_run, cli, column, evaluate, files, refused, table, train
from tests.toys import needs

STORED = sorted(path.parent for path in Path(__file__).parent.glob("*/*/run.json"))
EXPECTED = {
    path.parent: json.loads(path.read_text())
    for path in sorted(Path(__file__).parent.glob("*/expected.json"))
}
# Its release could not resume it exactly, and so went on from statistics that it had lost.
WENT_ON_WRONGLY = {"0.2.0/own_normalised"}


def nearly(figures):
    """Another processor, or a later torch, rounds differently."""
    return pytest.approx(figures, rel=1e-3, abs=1e-4)


def assert_opens(stored):
    run = shutil.copytree(stored, f"copy-{stored.name}")
    shutil.copy(OWN_CODE, ".")
    rows = table(run)
    assert evaluate(run)["return_mean"] == nearly(column(run, "eval/return_mean")[-1])
    trust = ["trust=true"] * stored.name.startswith("own")
    result = cli(f"resume={run}", f"n_epochs={len(rows) + 1}", *trust)
    assert result.status == 0, result.err
    *kept, new = table(run)
    assert all(old.items() <= row.items() for old, row in zip(rows, kept, strict=True))
    assert int(new["steps"]) > int(rows[-1]["steps"])


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_evaluates_and_resumes(stored):
    assert_opens(stored)


@pytest.mark.parametrize(
    ("release", "name"),
    [(release, name) for release, expected in EXPECTED.items() for name in expected["runs"]],
    ids=lambda value: getattr(value, "name", value),
)
@pytest.mark.long
def test_a_stored_run_gives_what_its_own_release_gave(release, name):
    shutil.copy(OWN_CODE, ".")
    found = behaviour(shutil.copytree(release / name, Path("run")))
    expected = EXPECTED[release]["runs"][name]
    assert found["evaluation"] == nearly(expected["evaluation"])
    if name == "trpo" and mujoco_version() < (3, 17):
        pytest.skip("its episodes were saved by the batched path, which this MuJoCo lacks")
    if name == "embedded" and "gave another episode" in Path("run/run.log").read_text():
        pytest.skip("this processor rounds its frozen policy differently, so no episode replays")
    if f"{release.name}/{name}" not in WENT_ON_WRONGLY:
        assert {key: found["next_row"][key] for key in expected["next_row"]} == nearly(
            expected["next_row"]
        )


@pytest.mark.parametrize("release", EXPECTED, ids=lambda path: path.name)
@pytest.mark.long
def test_a_stored_sweep_reports_as_it_did_and_goes_on(release):
    shutil.copytree(release / "sweep", "sweep")
    same = ("environment", "rank", "settings", "seeds", "mean", "iqm", "steps", "runs")
    groups = printed("report", "sweep", "--json"), EXPECTED[release]["report"]
    now, then = ([{key: group[key] for key in same} for group in side] for side in groups)
    assert now == then
    train("resume=sweep", "n_epochs=3")
    for job in Path("sweep").glob("*/run.json"):
        expected = EXPECTED[release]["runs"][str(job.parent)]["next_row"]
        assert column(job.parent, "kl")[-1] == nearly(expected["kl"])


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_is_reported_at_its_last_value(stored):
    (group,) = printed("report", stored, "--json", "--metric", "eval/return_mean")
    assert group["mean"] == column(stored, "eval/return_mean")[-1]


def test_a_start_from_a_run_under_a_normalising_wrapper_learns_the_raw_statistics():
    shutil.copy(OWN_CODE, ".")
    source = Path(__file__).parent / "0.2.0/own_normalised"
    words = [*RUNS["own_normalised"], "policy.hidden_sizes=[4]", "n_epochs=1", "batch_size=24"]
    policy = rlrun.load_policy(train(*words, f"init_from={source}"), trust=True)
    assert policy.network.inputs.vector_moments.mean.sum() == pytest.approx(10)


def stored_trpo():
    """A run from before TRPO's baseline was a network, and the words that began it."""
    run = shutil.copytree(Path(__file__).parent / "0.1.0/trpo", Path("trpo"))
    (run / ".lock").touch()
    return run, shlex.split(json.loads((run / "run.json").read_text())["command"])[1:]


@pytest.mark.parametrize(("key", "new"), [("n_envs", 1), ("n_envs", 4), ("seed", 7)])
def test_an_edit_to_the_config_that_its_checkpoint_or_log_belies_is_refused(key, new):
    run = shutil.copytree(Path(__file__).parent / "0.2.0/ppo", Path("run"))
    config = yaml.safe_load((run / "config.yaml").read_text())
    (run / ".lock").touch()
    (run / "run.log").write_text(f"Training ppo on X for 2 epochs, with seed {config['seed']}.\n")
    (config["sampler"] if key == "n_envs" else config)[key] = new
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    said = refused("resume=run", "n_epochs=3")
    assert f"{key} is " in said
    assert f"there, not {new}. Undo that" in said


def test_its_first_command_continues_a_run_with_the_defaults_that_it_began_with():
    run, words = stored_trpo()
    resumed = train(f"resume={run}", "n_epochs=4", "run_dir=resumed")
    assert "has finished" in cli(*words).out
    train(*words, "n_epochs=3")
    assert_same_run(train(*words, "n_epochs=4"), resumed)


def test_what_a_user_set_then_or_sets_now_must_still_match():
    _, words = stored_trpo()
    for word in ("seed=1", "baseline=mlp", "algo=ppo", "env.normalize_reward=true"):
        assert "holds another run" in refused(*words, word)
    words.remove("sampler.n_envs=2")
    assert "sampler.n_envs is 2 there, not 8" in refused(*words)


@pytest.mark.long
def test_a_sweep_goes_on_with_the_defaults_that_its_jobs_began_with():
    run, words = stored_trpo()
    Path("sweep").mkdir()
    run.rename("sweep/seed-0")
    SweepRecord("config", None, [*words, "seed=choice(0)"]).write(Path("sweep"))
    result = cli("resume=sweep")
    assert "Skipping" in result.out
    assert "that rlrun 0.1.0 began keep its defaults" in result.err
    train("resume=sweep", "n_epochs=3")
    assert column("sweep/seed-0", "epoch") == [1, 2, 3]


@pytest.mark.long
@pytest.mark.parametrize(
    ("words", "section", "key", "value"),
    [
        ("algo=trpo env=cartpole baseline.ridge=0.5", "baseline", "ridge", 0.5),
        ("algo=ppo env=half_cheetah algo.entropy_method=none", "algo", "entropy_coeff", 0),
    ],
)
def test_a_sweep_of_format_1_keeps_what_its_command_implied(words, section, key, value):
    overrides = [*words.split(), "n_epochs=1", "batch_size=32", "seed=choice(0)"]
    Path("sweep").mkdir()
    SweepRecord("config", None, overrides, format_version=1).write(Path("sweep"))
    train("resume=sweep")
    assert yaml.safe_load(Path("sweep/seed-0/config.yaml").read_text())[section][key] == value


@pytest.mark.slow
def test_the_runs_to_be_stored_are_small_and_open_and_hold_no_path():
    make(Path("new").resolve())
    content = b"".join(filter(None, files(Path("new")).values()))
    assert len(content) < 100_000 * len(RUNS)
    for path in (Path.cwd(), ROOT):
        assert bytes(path) not in content
    for name in RUNS.keys() - {"sweep"}:
        assert_opens(Path("new", name))


def test_a_config_from_before_a_key_was_added_is_upgraded_on_reading(monkeypatch):
    words = small(env="pendulum")
    run = train(*words)
    config = yaml.safe_load((run / "config.yaml").read_text())
    del config["policy"]["squash"], config["env"]["frame_stack"], config["log"]
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    assert "env.frame_stack is 1 there, not unset" in refused("eval", run)

    added = [
        Added("policy.squash", False),
        Added("env.frame_stack", 1),
        Added("log.every", 1),
        Added("log.video_every", None),
        Added("log.info_sums", True),
        Added("log.trackers", []),
        Added("log.project", "rlrun"),
        Added("algo.clip_range", 0.2),  # not for this run's algorithm
        Added("seed", 5),  # which this run has
    ]
    monkeypatch.setattr(upgrade, "ADDED", [*upgrade.ADDED, *added])
    assert evaluate(run)["epoch"] == 2
    assert "has finished" in cli(*words, f"run_dir={run}").out
    assert_same_run(train(f"resume={run}", "n_epochs=3"), train(*words, "n_epochs=3"))


def test_a_users_subclass_gains_the_keys_that_its_base_has_gained():
    Path("timid.py").write_text(
        "from rlrun.parts import TRPO\n"
        "class Timid(TRPO):\n"
        "    def improve(self, *given):\n"
        "        return super().improve(*given) | {'limit': self.max_kl_step}\n"
    )
    words = small("algo._target_=timid.Timid", env="cartpole")
    run = train(*words)
    config = yaml.safe_load((run / "config.yaml").read_text())
    del config["algo"]["max_kl_step_schedule"]
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    assert_same_run(train(f"resume={run}", "n_epochs=3", "trust=true"), train(*words, "n_epochs=3"))


@pytest.mark.parametrize("algo", ["ppo", "npo", "trpo", "maml_ppo"])
def test_a_new_key_goes_to_the_parts_that_take_it_and_to_no_other(algo, monkeypatch):
    run = train(*small("n_epochs=1", *needs(algo), algo=algo, env="pendulum"))
    config = yaml.safe_load((run / "config.yaml").read_text())
    takes_it = config["algo"].pop("entropy_softplus", None) is not None
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.setattr(upgrade, "ADDED", [*upgrade.ADDED, Added("algo.entropy_softplus", False)])
    assert ("entropy_softplus" in RunDirectory(run).config()["algo"]) == takes_it
    assert takes_it == (algo != "maml_ppo")
