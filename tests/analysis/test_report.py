"""`rlrun report`, on a real sweep and on runs with figures chosen for the test."""

import csv
import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from rlrun.analysis.report.aggregate import iqm_and_interval
from rlrun.config.keys import GROUPS, assign
from tests.support import ROOT, TINY, cli, column, refused, start, train

HOSTILE = r'=1+1 </td><script>alert("é")</script> [red]x[/] :smile: $\frac$ &amp;'


def made(name, score, seed=0, settings=(), status="finished", command="rlrun"):
    """A run whose return rises to `score` in two epochs."""
    choices = {"algo": "ppo", "env": "cartpole", "policy": "mlp"}
    config = {"seed": seed, **{group: {} for group in GROUPS}, "env": {"id": "CartPole-v1"}}
    for key, value in dict(settings).items():
        assign(choices if key in GROUPS else config, key, value)
    (folder := Path("S", name)).mkdir(parents=True)
    record = {"format_version": 1, "status": status, "choices": choices, "command": command}
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    (folder / "progress.csv").write_text(
        "epoch,steps,return_recent,eval/return_mean,kl,time/elapsed\n"
        f"1,1000,0,,9,30\n2,2000,{score},,{score / 100},61\n"
    )
    return folder


def seeds(name, scores, settings=()):
    return [made(f"{name}/{seed}", score, seed, settings) for seed, score in enumerate(scores)]


def groups(*words):
    result = cli("report", "S", "--json", *words)
    assert result.status == 0, result.err
    return json.loads(result.out, parse_constant=pytest.fail)


def labels():
    return [group["settings"] for group in groups()]


def svg_text(path):
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.long
def test_a_real_sweep_is_reported_without_torch():
    assert cli("-m", "algo=ppo,trpo", "env=cartpole", "seed=0,1", *TINY, "run_dir=S").status == 0
    script = "import sys, rlrun.cli.main as m; sys.exit(m.main() or 'torch' in sys.modules)"
    words = [sys.executable, "-c", script, "report", "S", "--json", "--out=curves.svg"]
    result = subprocess.run(words, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "Wrote curves.svg\n")
    found = json.loads(result.stdout)
    assert sorted(str(group["settings"]) for group in found) == [
        "{'algo': 'ppo'}",
        "{'algo': 'trpo'}",
    ]
    for group in found:
        runs = Path("S").glob(f"{group['settings']['algo']}_*")
        assert group["mean"] == pytest.approx(fmean(column(r, "return_recent")[-1] for r in runs))
        assert (group["seeds"], group["steps"]) == (2, 192)
    assert {"CartPole-v1", "PPO", "TRPO"} <= set(svg_text("curves.svg"))


def test_the_table_ranks_groups_and_says_which_it_cannot_tell_apart():
    seeds("a", [10, 20, 30, 40, 400], {"algo.lr": 0.1})
    seeds("b", [498, 499, 500, 501, 502], {"algo.lr": 0.01})
    _, _, _, first, second = cli("report", "S").out.splitlines()
    assert first.split()[:5] == ["1", "algo.lr=0.01", "5", "500.0", "500.0"]
    assert second.split()[:5] == ["2", "algo.lr=0.1", "5", "100.0", "30.0"]
    assert second.split()[-2:] == ["2k", "0:01:01"]
    made("c", 900, settings={"algo.lr": 1}, status="running")
    said = cli("report", "S").out
    assert "Too few seeds, or too small a gap, to tell #1 from #2-3." in said
    assert "Unfinished: 1 of 11 runs" in said


def test_any_figure_can_rank_in_either_direction():
    made("a", 10, settings={"algo.lr": 0.1})
    made("b", 20, settings={"algo.lr": 0.2})
    assert [group["mean"] for group in groups("--metric=kl")] == [0.2, 0.1]
    assert [group["mean"] for group in groups("--metric=kl", "--lowest-first")] == [0.1, 0.2]


def test_a_choice_stands_for_the_keys_that_it_brings():
    made("a", 4, settings={"algo.lr": 0.1, "algo.clip": 0.2, "batch_size": 64})
    made("b", 3, settings={"algo.lr": 0.3, "algo.clip": 0.2, "batch_size": 64})
    made("c", 2, settings={"algo": "trpo", "baseline": "zero", "algo.kl": 0.01, "batch_size": 8})
    made("d", 1, settings={"algo": "vpg", "batch_size": 9}, command="rlrun algo=vpg batch_size=9")
    assert labels() == [
        {"algo": "ppo", "algo.lr": 0.1},
        {"algo": "ppo", "algo.lr": 0.3},
        {"algo": "trpo"},
        {"algo": "vpg", "batch_size": 9},
    ]


def test_bookkeeping_and_the_spelling_of_a_number_do_not_split_a_group():
    made("a", 1, 0, {"checkpoint.every": 1, "algo.lr": 1, "algo.limit": float("nan")})
    made("b", 2, 1, {"checkpoint.every": 5, "algo.lr": 1.0, "algo.limit": float("nan")})
    assert [group["seeds"] for group in groups()] == [2]


def test_different_environments_are_never_ranked_together():
    made("a", 1)
    made("b", 2, settings={"env.normalize_obs": False})
    made("c", 3, settings={"env.kwargs.g": float("inf")})
    made("d", 4, settings={"env": "acrobot", "env.id": "Acrobot-v1"})
    assert sorted((group["mean"], group["rank"]) for group in groups()) == [
        (1, 2),
        (2, 1),
        (3, 1),
        (4, 1),
    ]
    assert {"env.id": "Acrobot-v1", "algo": "ppo"} in labels()


def test_runs_are_found_at_any_depth_and_each_counts_once():
    run = made("very/deep/down", 1)
    made("b", 3, seed=1)
    shutil.copytree(run, "S/z-copy")
    Path("S/loop").symlink_to(Path("S").resolve())
    result = cli("report", "S", run.resolve(), "--json")
    assert [(group["seeds"], group["mean"]) for group in json.loads(result.out)] == [(2, 2)]
    assert result.err.count("Skipped") == 1
    assert "S/z-copy: it has the settings and seed of" in result.err


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "progress.csv"])
@pytest.mark.parametrize("content", [None, b"", b"\xff\x00[{", b"[]", b'{"format_version": 1}'])
def test_a_damaged_run_is_named_and_skipped(name, content):
    *_, damaged = seeds("a", [1, 3, 100])
    (damaged / name).unlink()
    if content is not None:
        (damaged / name).write_bytes(content)
    result = cli("report", "S", "--json")
    assert [(group["seeds"], group["mean"]) for group in json.loads(result.out)] == [(2, 2)]
    assert f"Skipped {damaged}" in result.err
    assert name in result.err


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text.append(data)


def test_names_and_settings_stay_text_everywhere():
    made("<b>\x1b[2J", -1, settings={"env.id": "@$x^$", "algo.note": HOSTILE})
    made("b", -2, settings={"env.id": "@$x^$", "algo.note": "a\x1b[2J\n\u202eb"})
    (made("<i>\x1b[2J", 0) / "run.json").unlink()
    result = cli("report", "S", "--out=t.csv", "--out=c.svg", "--out=p.html")
    assert HOSTILE in result.out
    assert r"a\x1b[2J\n\u202eb" in result.out
    assert "\x1b" not in result.out + result.err

    with Path("t.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["environment"], row["algo.note"], row["mean"]) == ("'@$x^$", f"'{HOSTILE}", "-1.0")
    assert "@$x^$" in svg_text("c.svg")
    assert HOSTILE in " ".join(svg_text("c.svg"))
    page = Page("p.html")
    assert f"algo.note={HOSTILE}" in page.text
    assert not page.tags & {"script", "b", "i", "link", "img"}
    assert all(link.startswith("#") for link in page.links)
    assert {"Environment steps", "Training time (s)", "Skipped"} <= set(page.text)
    assert labels()[0] == {"algo.note": HOSTILE}


def test_a_narrow_terminal_folds_the_settings_and_keeps_every_number(monkeypatch):
    seeds("a", [-12345.6, -12000], {"algo.note": "§" * 150})
    seeds("b", [-20000], {"algo.note": "short"})
    for name, value in {"COLUMNS": "80", "FORCE_COLOR": "1", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    said = cli("report", "S").out
    assert max(map(len, said.splitlines())) <= 80
    assert said.count("§") == 150
    assert "-14,368 to -9,977" in said


def test_each_format_is_written_and_a_crowded_figure_names_only_the_best():
    for index in range(11):
        made(str(index), index, settings={"algo.lr": index})
    groups("--out=new/c.PNG", "--out=c.pdf", "--out=c.svg", "--x=time", "--smooth=5")
    assert Path("new/c.PNG").read_bytes().startswith(b"\x89PNG")
    assert Path("c.pdf").read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in Path("c.pdf").read_bytes()
    text = svg_text("c.svg")
    assert text[-9:] == [*(f"lr = {index}" for index in range(10, 2, -1)), "3 more"]
    assert "Training time (s)" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "DIR"),
        ([""], "shell variable"),
        (["S", "nowhere"], "nowhere does not exist"),
        (["mine.png"], "not a folder"),
        (["folder.png"], "no run in"),
        (["S", "--metric=retrun_recent"], "Did you mean return_recent?"),
        (["S", "--metric=eval/return_mean", "--out=mine.png"], "No run has a value"),
        (["S", "--smooth=0"], "--smooth"),
        (["S", "--out=mine.png", "--out=c.jpg"], "must end in .png"),
        (["S", "--out=folder.png"], "is a folder"),
        (["S", "--out=mine.png/c.png"], "Cannot write"),
        (["S", "--out=S/a/progress.csv"], "own log"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_touched(words, message):
    made("a", 1)
    Path("mine.png").write_text("mine")
    Path("folder.png").mkdir()
    assert message in refused("report", *words)


def test_a_full_disk_leaves_the_older_file(monkeypatch):
    def full(path):
        raise OSError(28, "No space left on device")

    made("a", 1)
    Path("t.csv").write_text("mine")
    monkeypatch.setattr("rlrun.files.sync", full)
    result = cli("report", "S", "--out=t.csv")
    assert (result.status, Path("t.csv").read_text()) == (1, "mine")
    assert "No space left" in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["S", "t.csv"]


def noted(run, **fields):
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | fields))


def test_how_a_run_was_carried_out_splits_a_group_only_if_a_sweep_varied_it():
    made("a", 1, 0, {"sampler": "local", "sampler._target_": "Local", "threads": 1})
    workers = {"sampler._target_": "Process", "sampler.n_workers": 2, "sampler.spare_workers": 0}
    run = made("b", 2, 1, {"sampler": "process", "threads": 2, "stop.minutes": 30, **workers})
    assert [group["seeds"] for group in groups()] == [2]
    noted(run, swept={"threads": 2})
    assert labels() == [{"threads": 2}, {"threads": 1}]
    noted(run, swept={"sampler": "process"})
    assert labels() == [{"sampler": "process"}, {"sampler": "local"}]


def test_a_rule_that_ended_one_seed_sets_apart_all_that_had_it():
    noted(seeds("a", [5, 6], {"stop.minutes": 30})[0], stopped_by="stop.minutes=30")
    seeds("b", [1, 2], {"stop.minutes": None})
    found = [(group["settings"], group["seeds"]) for group in groups()]
    assert found == [({"stop.minutes": 30}, 2), ({"stop.minutes": None}, 2)]


def test_drawn_numbers_are_short_in_labels_and_whole_in_data():
    lr = 0.00044312345678912
    made("a", 2, settings={"algo.lr": lr})
    made("b", 1, settings={"algo.lr": 0.99995})
    said = cli("report", "S", "--out=a.svg", "--out=a.csv").out
    assert {"algo.lr=0.000443", "algo.lr=0.99995"} <= set(said.split())
    assert {"lr = 0.000443", "lr = 0.99995"} <= set(svg_text("a.svg"))
    assert str(lr) in Path("a.csv").read_text()
    assert labels()[0] == {"algo.lr": lr}
    made("c", 0, settings={"algo.lr": lr + 1e-7})
    assert {"algo.lr=0.0004431", "algo.lr=0.0004432"} <= set(cli("report", "S").out.split())


def climbing(name, slope, epochs, seed=0, settings=(), status="finished", batch=1000, **record):
    """A run whose return is `slope` for each thousand steps."""
    settings = {"algo.lr": slope, "total_steps": 1000 * epochs} | dict(settings)
    noted(run := made(name, 0, seed, settings, status), **record)
    steps = range(batch, 1000 * epochs + batch, batch)
    rows = [f"{n},{at},{slope * at / 1000},{n}\n" for n, at in enumerate(steps, 1)]
    (run / "progress.csv").write_text("".join(["epoch,steps,return_recent,time/elapsed\n", *rows]))
    return run


def standing(*words):
    return [(group["settings"]["algo.lr"], group["mean"]) for group in groups(*words)]


def test_unequal_budgets_are_ranked_at_a_common_step():
    climbing("quick", 3, 4)
    climbing("long", 1, 40)
    assert standing() == [(3, 12), (1, 4)]
    assert [(g["common_step"], g["last_mean"]) for g in groups()] == [(4000, 12), (4000, 40)]
    said = cli("report", "S", "--out=t.csv", "--out=p.html").out
    assert "return_recent at step 4,000" in said
    assert "40.00 at 40k" in said
    assert "By return_recent at step 4,000." in Page("p.html").text
    assert "common_step" in Path("t.csv").read_text()


def test_equal_budgets_count_whole_though_their_batches_end_on_other_steps():
    climbing("a", 1, 10)
    climbing("b", 2, 10, batch=4000)
    assert standing() == [(2, 24), (1, 10)]
    assert "common_step" not in groups()[0]


def test_equal_epochs_of_maml_with_more_inner_steps_are_a_larger_budget():
    for name, slope, inner in (("a", 3, 1), ("b", 2, 3)):
        budget = {"total_steps": None, "n_epochs": 2, "algo.inner_steps": inner}
        climbing(name, slope, 2 * (inner + 1), settings=budget)
    assert standing() == [(3, 12), (2, 8)]


def test_a_seed_that_is_under_way_sets_the_step_and_one_that_has_barely_begun_does_not():
    budget = {"total_steps": 10_000}
    climbing("a", 1, 10)
    climbing("b", 2, 10)
    climbing("b-failed", 2, 1, 1, budget, "failed")
    climbing("c-begun", 90, 2, 0, budget, "running")
    assert standing() == [(2, 20), (1, 10), (90, 180)]
    assert [(g["behind"], g["ranked"]) for g in groups()] == [(1, True), (0, True), (1, False)]
    said = cli("report", "S").out
    assert said.splitlines()[5].split()[:2] == ["-", "algo.lr=90"]
    assert "S/b-failed (1k steps), S/c-begun (2k steps)" in said
    climbing("a-running", 1, 6, 1, budget, "running")
    assert standing() == [(2, 12), (1, 6), (90, 180)]


def test_a_run_that_reached_its_target_keeps_its_value_and_holds_no_other_back():
    rule = {"stop.return_recent": 20, "total_steps": 10_000}
    climbing("a", 10, 2, settings=rule, stopped_by="stop.return_recent=20")
    climbing("b", 1, 10, settings=rule)
    assert standing() == [(10, 20), (1, 10)]
    climbing("c", 2, 8, settings=rule, status="running")
    assert standing() == [(10, 20), (2, 16), (1, 8)]
    assert standing("--metric=steps", "--lowest-first") == [(10, 2000), (1, 10_000), (2, 8000)]


def test_runs_that_were_given_the_same_time_count_whole():
    rule = {"stop.minutes": 5, "total_steps": 10**6}
    climbing("a", 1, 9, settings=rule, stopped_by="stop.minutes=5")
    climbing("b", 2, 3, settings=rule, stopped_by="stop.minutes=5")
    assert standing() == [(1, 9), (2, 6)]


@pytest.mark.parametrize("has_checkpoints", [True, False])
def test_a_cut_log_of_an_earlier_release_is_noticed(has_checkpoints):
    shutil.copytree(ROOT / "tests/stored/0.2.0/sweep", "S")
    path = Path("S/lr-0.1_seed-1/progress.csv")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    if not has_checkpoints:
        shutil.rmtree(path.with_name("checkpoints"))
    assert "S/lr-0.1_seed-1: progress.csv is cut short" in cli("report", "S").err
    assert sorted((group["seeds"], group["steps"]) for group in groups()) == [(1, 48), (2, 48)]


def changed(run, epoch, steps, changes):
    noted(run, history=[{"epoch": epoch, "steps": steps, "changes": changes}])


def test_a_changed_run_is_a_group_of_its_own():
    climbing("straight", 1, 4)
    changed(climbing("early", 1, 4), 1, 1000, {"algo.lr": [5, 1]})
    changed(climbing("late", 1, 4), 3, 3000, {"algo.lr": [5, 1]})
    idle = {"checkpoint.keep": [2, 3], "threads": [1, 2], "env.kwargs.token": ["a", "b"]}
    changed(climbing("moved", 1, 4, seed=1), 2, 2000, idle)
    assert {(group["settings"].get("history"), group["seeds"]) for group in groups()} == {
        (None, 2),
        ("algo.lr 5 -> 1 at epoch 1", 1),
        ("algo.lr 5 -> 1 at epoch 3", 1),
    }
    assert "(changed: algo.lr 5 -> 1 at epoch 3)" in cli("report", "S/late").out


@pytest.mark.parametrize(
    ("changes", "history"),
    [({}, ""), ({"algo.lr": [5, 1]}, "algo.lr 5 -> 1, {} at step 2000")],
)
def test_seeds_that_were_extended_together_stay_together(changes, history):
    for seed in (0, 1):
        run = climbing(str(seed), 1, 4, seed)
        changed(run, 2 + seed, 2010 + seed, {"total_steps": [2000, 4000]} | changes)
    (group,) = groups()
    assert group["settings"]["history"] == (history or "{}").format("total_steps 2000 -> 4000")


def test_the_commands_of_an_earlier_release_show_that_a_run_was_changed():
    command = "rlrun env=cartpole algo.lr=1e-3"
    climbing("changed", 1, 4, command=command, resumed_by=["rlrun resume=a/é algo.lr=1"])
    climbing("a", 1, 4, command="rlrun algo.lr=1", resumed_by=["rlrun algo.lr=1.0 threads=2"])
    assert [label.get("history") for label in labels()] == [None, "algo.lr 0.001 -> 1"]


def test_runs_of_different_code_are_never_pooled():
    noted(made("a", 100, 0), code="ab12cd34")
    noted(made("b", 1, 1), code="ef56ab78")
    assert labels() == [{"code": "ab12cd34"}, {"code": "ef56ab78"}]
    noted(made("c", 0, 0, {"algo": "trpo", "algo.kl": 1}), code="ef56ab78")
    assert labels()[2] == {"algo": "trpo", "code": "ef56ab78"}


def test_a_seed_that_gave_two_results_counts_twice_and_a_copy_is_listed():
    made("a", 1)
    shutil.copytree(made("b", 3), "S/copy")
    result = cli("report", "S", "--json", "--out=p.html")
    assert [(group["seeds"], group["mean"]) for group in json.loads(result.out)] == [(2, 2)]
    assert "S/b has the settings and seed of S/a, but other values" in result.err
    assert "S/copy: it has the settings and seed of S/b." in Page("p.html").text


def test_no_secret_is_shown_and_none_splits_a_group():
    def secrets(value):
        wrappers = [{"_target_": "Login", "password": "hunter2" + value[-1]}]
        url = f"https://me:hunter2{value[-1]}@example.com"
        return {"env.kwargs.api_key": value, "env.wrappers": wrappers, "env.kwargs.url": url}

    made("a", 1, 0, secrets("hunter2a"))
    made("b", 2, 1, secrets("${oc.env:KEY}"))
    swept = {"env.kwargs.api_key": "hunter2c"}
    noted(made("api_key-hunter2c_seed-2", 3, 2, secrets("hunter2c")), swept=swept)
    run = made("other", 4)
    changed(run, 1, 1000, {"env.wrappers": [[{"password": "hunter2"}], None]})
    outputs = ["t.csv", "p.html", "c.svg"]
    results = (
        cli("report", "S", *(f"--out={name}" for name in outputs)),
        cli("report", "S", "--json"),
    )
    assert "hunter2" not in str([results, *(Path(name).read_text() for name in outputs)])
    assert sorted(group["seeds"] for group in groups()) == [1, 3]


def test_a_run_that_was_resumed_with_another_rate_is_not_taken_for_a_run_at_that_rate():
    words = ["algo=ppo", "env=cartpole", *TINY]
    changed = train(*words, "algo.lr=1e-3", "run_dir=S/changed")
    train(f"resume={changed}", "algo.lr=1e-9", "n_epochs=3", "checkpoint.keep=3")
    real = train(*words, "algo.lr=1e-9", "n_epochs=3", "run_dir=S/real")
    config = real / "config.yaml"  # an edit that no resume has yet applied
    config.write_text(config.read_text().replace("n_epochs: 3", "n_epochs: 30"))
    assert not any("n_epochs" in label for label in labels())
    history = "algo.lr 0.001 -> 1e-09, n_epochs 2 -> 3 at epoch 2"
    assert {group["settings"].get("history"): group["mean"] for group in groups()} == {
        history: column(changed, "return_recent")[-1],
        None: column(real, "return_recent")[-1],
    }


PAYING = """
import gymnasium as gym

class Paying(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, WAGE, True, False, {}  # a private remark
"""


@pytest.mark.long
def test_seeds_from_before_and_after_an_edit_of_the_reward_are_not_averaged():
    for seed, wage in enumerate(["1.0", "1.0 ", "100.0"]):
        Path("paying.py").write_text(PAYING.replace("WAGE", wage))
        words = ["env=gym", "env.id=paying.py:Paying", f"seed={seed}", f"run_dir=S/{seed}"]
        with start(*words, *TINY) as process:
            assert (process.communicate()[1], process.returncode) == ("", 0)
    found = groups("--out=p.html")
    assert [(group["mean"], group["seeds"]) for group in found] == [(100, 1), (1, 2)]
    assert found[0]["settings"]["code"] != found[1]["settings"]["code"]
    assert "private remark" not in Path("p.html").read_text()


@pytest.mark.long
def test_a_secret_inside_a_swept_list_reaches_neither_a_report_nor_tensorboard():
    Path("login.py").write_text("def wrap(env, password):\n    return env\n")
    values = ",".join(f"[{{_target_:login.wrap,password:hunter2{end}}}]" for end in "ab")
    with start("-m", "env=cartpole", *TINY, f"env.wrappers={values}", "run_dir=S") as process:
        assert (process.communicate()[1], process.returncode) == ("", 0)
    events = [path.read_bytes() for path in Path("S").glob("*/events.*")]
    assert len(events) == 2
    assert "hunter2" not in str([cli("report", "S", "--json"), events])


NOTED = """
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import rlrun

Path("imported").touch()

@dataclass(kw_only=True)
class Noted(rlrun.Algorithm):
    note: Annotated[str, rlrun.Key.NO_EFFECT]
    rate: float

    def epoch(self, sampler, progress):
        sampler.collect(self.policy.actor(), self.batch_size)
        return {}
"""
NOTED_YAML = """\
# @package _global_
defaults: [override /baseline: zero]
algo: {_target_: noted.Noted, note: none, rate: 1.0}
"""


def test_a_users_key_with_no_effect_splits_no_group_and_the_report_imports_no_code():
    Path("noted.py").write_text(NOTED)
    Path("algo").mkdir()
    Path("algo/noted.yaml").write_text(NOTED_YAML)
    words = ["--config-dir=.", "algo=noted", "env=cartpole", *TINY]
    for seed, own in enumerate(["algo.note=a", "algo.note=b", "algo.rate=2"]):
        result = cli(*words, own, f"seed={seed}", f"run_dir=S/{seed}")
        assert result.status == 0, result.err
        train(f"resume=S/{seed}", f"algo.note=run{seed}", "n_epochs=3", "trust=true")
    Path("imported").unlink()
    longer = {"history": "n_epochs 2 -> 3"}
    assert {group["seeds"]: group["settings"] for group in groups()} == {
        2: {"algo.rate": 1} | longer,
        1: {"algo.rate": 2} | longer,
    }
    for run in Path("S").iterdir():  # as before marks were recorded
        noted(run, marks={})
    assert [group["seeds"] for group in groups()] == [1, 1, 1]
    assert not Path("imported").exists()


def test_damaged_marks_are_named():
    made("a", 1)
    noted(made("b", 2, seed=1), marks=["no_effect"])
    assert "Skipped S/b: the marks in its run.json are damaged." in cli("report", "S").err


def two_tasks():
    for env, scale in (("A-v0", 1), ("B-v0", 100)):
        for algo, scores in (("ppo", [7, 8, 9, 10]), ("trpo", [1, 2, 3, 4])):
            settings = {"env.id": env, "algo": algo, "algo._target_": algo}
            seeds(f"{env}/{algo}", [scale * x for x in scores], settings)


def test_scores_are_normalised_over_environments():
    two_tasks()
    assert [group["overall_iqm"] for group in groups()] == pytest.approx([0.85, 0.25] * 2)
    Path("scores.yaml").write_text("A-v0: [0, 20]\nB-v0: [0, 2000]")
    best = groups("--scores=scores.yaml")[0]
    assert 0.35 <= best["overall_low"] < best["overall_iqm"] == pytest.approx(0.425)
    assert "Over all 2 environments" in cli("report", "S").out
    Path("scores.yaml").write_text("A-v0: [0, 20]")
    assert "no entry for B-v0" in refused("report", "S", "--scores=scores.yaml")


def test_the_bootstrap_redraws_seeds_within_each_environment():
    assert iqm_and_interval([np.zeros(4), np.ones(8)]) == (0.5, (0.5, 0.5))


@pytest.mark.long
def test_a_paper_gets_its_names_its_size_and_its_tables():
    two_tasks()
    outputs = [f"--out=p.{kind}" for kind in ("tex", "md", "svg")]
    words = "--label", "algo=ppo", r"Ours_1 & $\x%|", "--title=Both", "--size=5.5x4"
    groups(*outputs, *words, "--metric=return_recent", "--metric=kl")
    assert {r"Ours_1 & $\x%|", "TRPO", "Both", "KL divergence"} <= set(svg_text("p.svg"))
    assert 'width="396pt" height="288pt"' in Path("p.svg").read_text()
    row = r"Ours\_1 \& \$\textbackslash{}x\%\textbar{} & \textbf{8.500 $\pm$ 2.054} &"
    assert row in Path("p.tex").read_text()
    assert r"| Ours\_1 \& \$\\x%\| | **8.500 ± 2.054** |" in Path("p.md").read_text()
    assert "Did you mean algo=ppo?" in refused("report", "S", "--label", "algo=pop", "x")


def test_an_ablation_of_the_environment_shares_a_panel():
    for mass in (1, 2):
        made(str(mass), mass, settings={"env.kwargs.mass": mass})
    found = [(group["environment"], group["settings"]) for group in groups("--together")]
    assert found == [("CartPole-v1", {"env.kwargs.mass": mass}) for mass in (2, 1)]
