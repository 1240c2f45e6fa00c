"""docs/extending.md: a user's own parts, from a folder of their own."""

import ast
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import rlrun
from tests.support import (
    ROOT,
    TINY,
    assert_resumes_exactly,
    cli,
    column,
    evaluate,
    refused,
    start,
    train,
)
from tests.toys import toy

PAGE = (ROOT / "docs" / "extending.md").read_text()
EXAMPLES = ROOT / "docs" / "examples"
MODULES = sorted(set(EXAMPLES.glob("*.py")) - {EXAMPLES / "docking.py"})  # that is the tutorial's
FILES = [*MODULES, *sorted(EXAMPLES.glob("*/*.yaml"))]
OWN = ["--config-dir", "docs/examples"]


@pytest.fixture(autouse=True)
def own_folder(in_an_empty_folder):
    shutil.copytree(EXAMPLES, "docs/examples")
    yield
    for path in MODULES:
        sys.modules.pop(path.stem, None)


def test_the_page_shows_each_example_as_it_is():
    assert len(FILES) == 6
    for path in FILES:
        assert path.read_text() in PAGE, path


def test_the_examples_use_only_public_names():
    for path in MODULES:
        used = set(re.findall(r"\brlrun(?:\.| import )(\w+)", path.read_text()))
        assert used
        assert used <= set(rlrun.__all__), path


def test_the_stub_lists_the_public_names_where_they_are():
    stub = ast.parse((ROOT / "rlrun" / "__init__.pyi").read_text())
    listed = {n.names[0].asname: n.module for n in stub.body if isinstance(n, ast.ImportFrom)}
    assert listed == {name: getattr(rlrun, name).__module__ for name in rlrun.__all__}


def test_the_commands_on_the_page_work():
    commands = re.findall(r"^rlrun (.*)", PAGE, re.MULTILINE)
    assert len(commands) == 4
    for command in commands:
        smaller = ["batch_size=64"] * command.startswith("--config-dir")
        result = cli(*shlex.split(command), *smaller)
        assert result.status == 0, result.err
    assert len(column("runs/mine", "first_value")) == 4


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        ["policy=fourier", "algo=ppo"],
        ["baseline=by_step", "algo=trpo"],
        ["algo=reinforce", "policy=gru"],
    ],
    ids=lambda words: words[0],
)
def test_each_example_trains_resumes_exactly_and_evaluates(words):
    run = assert_resumes_exactly(*OWN, *toy("varied"), *TINY, *words, stop=1, end=3)
    assert evaluate(run, "--episodes=3")["length_mean"] >= 1


@pytest.mark.long
@pytest.mark.parametrize("words", [["algo=reinforce"], ["policy=fourier", "baseline=by_step"]])
def test_the_examples_learn(words):
    words = ["algo=trpo", *words, "batch_size=200", "n_epochs=20"]
    returns = column(train(*OWN, *toy("Cue", delay=0), *words), "return_mean")
    assert returns[0] < 0.7
    assert returns[-1] > 0.9


@pytest.mark.long
def test_a_new_process_in_another_folder_finds_the_code_but_only_with_trust():
    run = train(*OWN, "env=cartpole", *TINY, "policy=fourier", "baseline=by_step", "algo=trpo")
    assert "fourier.FourierPolicy" in refused(f"resume={run}", "n_epochs=3")
    assert "--trust" in refused("eval", run)
    Path("elsewhere").mkdir()
    process = start(f"resume={run}", "n_epochs=3", "trust=true", cwd="elsewhere")
    assert process.communicate() and process.returncode == 0
    assert column(run, "epoch") == [1, 2, 3]


@pytest.mark.parametrize(
    ("word", "fix"),
    [
        ("policy.features=many", "whole number"),
        ("policy.bandwith=1", "Did you mean policy.bandwidth?"),
    ],
)
def test_a_users_keys_are_checked_like_built_in_ones(word, fix):
    assert fix in refused(*OWN, "env=cartpole", "policy=fourier", word)


def test_a_resume_changes_a_users_key_only_if_its_mark_allows_that():
    run = train(*OWN, "env=cartpole", "algo=vpg", "baseline=by_step", *TINY, "n_epochs=1")
    resume = [f"resume={run}", "trust=true", "n_epochs=2"]
    assert "baseline.horizon" in refused(*resume, "baseline.horizon=500")
    train(*resume, "baseline.rate=0")
    first, second = column(run, "first_value")
    assert second == first != 0


def test_a_file_that_only_changes_settings_needs_no_trust():
    Path("docs/examples/policy/wide_gru.yaml").write_text(PAGE.split("```yaml\n")[-1].strip("`\n"))
    run = train(*OWN, "env=cartpole", "algo=vpg", "policy=wide_gru", *TINY, "n_epochs=1")
    assert rlrun.load_policy(run).network.state_size == 256
