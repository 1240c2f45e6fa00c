"""`fused`, the cache and the compiler, through the command line."""

import json
import shutil
from pathlib import Path

import pytest

from rlrun.compile import native
from rlrun.run import fused
from rlrun.run.build import assemble
from rlrun.system import cpu_quota
from tests.compile.test_updates import own_policy
from tests.support import assert_same_run, checkpoints, cli, column, composed, refused, start, train

PPO = ["algo=ppo", "env=pendulum", "~tuned", "batch_size=64", "sampler.n_envs=2", "baseline=shared"]
PPO += ["policy.hidden_sizes=[4]", "n_epochs=4", "checkpoint.every=1", "checkpoint.keep=all"]


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    return Path("cache/rlrun/compiled")


@pytest.fixture
def four_epochs_repay(monkeypatch):
    monkeypatch.setattr(fused, "STEPS_TO_REPAY", 35)  # an epoch has ten, and a little for acting


def chose(run):
    return json.loads(Path(run, "run.json").read_text())["compiled"]


def said(*words):
    result = cli(*words)
    assert result.status == 0, result.err
    return result.out + result.err


@pytest.mark.long
def test_auto_compiles_a_long_run_and_a_resume_keeps_its_choice(four_epochs_repay):
    assert "Compiling" not in said(*PPO, "n_epochs=2", "run_dir=short")
    assert "fused=true would be quicker" in said("resume=short", "n_epochs=4")
    assert_same_run("short", train(*PPO, "fused=false"))
    long = train(*PPO)
    assert (chose("short"), chose(long)) == (False, True)
    said(f"resume={checkpoints(long)[0]}", "n_epochs=2", "run_dir=cut")
    assert_same_run("cut", train(*PPO, "n_epochs=2", "fused=true"))


@pytest.mark.parametrize(
    ("words", "compiles"),
    [
        *((f"algo={algo} env=hopper", True) for algo in ("ppo", "trpo", "sac", "td3", "a2c")),
        ("algo=ppo env=cartpole n_epochs=2", False),
        ("algo=sac env=hopper total_steps=5000", False),  # which is all warm-up
    ],
)
def test_what_auto_chooses(words, compiles):
    with assemble(composed(*words.split())) as loop:
        assert fused.choose_compiler(loop, None) is compiles


@pytest.mark.long
def test_a_resume_is_exact_with_the_cache_deleted_damaged_or_out_of_reach(cache):
    def process(*words):
        out, err = (child := start(*words)).communicate()
        assert child.returncode == 0, err
        return out.count("Compiling")

    builds = process(*PPO, "fused=true", "run_dir=whole")
    assert builds == len(list(cache.iterdir())) == 3
    assert not list(Path("whole").rglob("*.so"))
    middle = f"resume={checkpoints('whole')[1]}"
    assert process(middle, "run_dir=cached") == 0
    cut, emptied, _ = cache.iterdir()
    cut.write_bytes(cut.read_bytes()[:5000])
    emptied.write_bytes(b"")
    assert process(middle, "run_dir=damaged") == 2
    shutil.rmtree("cache")
    Path("cache").touch()  # so that no folder can be made
    assert process(middle, "run_dir=uncached") == builds
    for run in ("cached", "damaged", "uncached"):
        assert_same_run(run, "whole")


@pytest.mark.long
def test_jobs_side_by_side_share_a_build(cache):
    jobs = [start(*PPO, "fused=true", f"run_dir={name}") for name in "ab"]
    assert [(job.communicate()[1], job.returncode) for job in jobs] == [("", 0)] * 2
    assert_same_run("a", "b")
    assert len({entry.name.partition("-")[0] for entry in cache.iterdir()}) == 3


@pytest.mark.long
def test_other_coefficients_and_batch_sizes_need_no_other_build(cache):
    words = *PPO, "fused=true", "algo.minibatch_size=32", "algo.entropy_coeff=0.01"
    assert "Compiling PolicyUpdater.gradient_step" in said(*words)
    others = ["algo.lr=0.1", "algo.clip_range=1", "algo.entropy_coeff=2", "algo.max_grad_norm=1"]
    others += ["baseline.value_coeff=1", "batch_size=96", "seed=1", "algo.lr_schedule=linear"]
    assert "Compiling" not in said(*words, *others)


def test_with_no_compiler_auto_says_so_and_true_refuses(monkeypatch, four_epochs_repay):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert said(*PPO, "run_dir=run").count("no C++ compiler") == 1
    said(f"resume={checkpoints('run')[1]}", "run_dir=resumed")
    assert_same_run("resumed", "run")
    eager = column(train(*PPO, "fused=false"), "policy_loss")
    assert column("run", "policy_loss") == pytest.approx(eager, rel=1e-3, abs=1e-6)
    assert "fused=true needs a C++ compiler" in refused(*PPO, "fused=true")


def test_a_compiler_that_fails_leaves_the_run_eager(monkeypatch, four_epochs_repay):
    monkeypatch.setenv("CXX", "false")
    monkeypatch.setattr(native, "_runtime", native._runtime.__wrapped__)
    assert said(*PPO).count("runs eagerly, which is slower: false failed with status 1") == 1


def test_a_policy_that_cannot_be_traced_says_why_once(four_epochs_repay):
    words = [*(word for word in PPO if "hidden" not in word), "baseline=zero"]
    words += own_policy(checked=True)
    assert said(*words, "run_dir=run").count("reads a tensor's value") == 1
    assert_same_run("run", train(*words, "fused=false"))
    result = cli(*words, "fused=true")
    assert result.status != 0
    assert "fused=true cannot compile" in result.err


@pytest.mark.long
def test_workers_act_for_a_compiled_learner():
    local, workers = (train(*PPO, "fused=true", f"sampler={name}") for name in ("local", "process"))
    assert column(workers, "policy_loss") == pytest.approx(column(local, "policy_loss"), abs=1e-5)


@pytest.mark.parametrize(
    ("groups", "limits", "cores"),
    [
        ("0::/job/step", {"job/cpu.max": "150000 100000", "job/step/cpu.max": "max 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, float("inf")),
        (
            "2:memory:/\n1:cpu,cpuacct:/elsewhere",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            3,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, float("inf")),
    ],
)
def test_a_containers_quota_is_read(groups, limits, cores, tmp_path):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (contents | {"proc/self/cgroup": groups}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert cpu_quota(tmp_path) == cores
