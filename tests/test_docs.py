"""The manual as a whole: its tutorial, its reference, its commands and its links."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, choices, cli, evaluate

DOCS = ROOT / "docs"
TUTORIAL = (DOCS / "tutorial.md").read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def commands(page):
    """The arguments of each rlrun command in a page's shell blocks."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = [shlex.split(line, comments=True) for line in lines]
    return [line[1:] for line in split if line[:1] in (["rlrun"], ["scripts/run"])]


def test_the_tutorial_shows_its_environment_as_it_is():
    assert blocks(TUTORIAL, "python")[0] == (DOCS / "examples/docking.py").read_text()


@pytest.mark.long
def test_the_tutorial_works_as_written(capsys):
    environment, usage = blocks(TUTORIAL, "python")
    Path("docking.py").write_text(environment)
    for command in commands(TUTORIAL):
        result = cli(*command)
        assert result.status == 0, (command, result.err)
    assert evaluate("runs/first", "--episodes=100")["success_rate"] > 0.9  # 0.03 when untrained
    assert len(list(Path("runs/compare").glob("*/progress.csv"))) == 6
    assert Path("curves.png").is_file()
    assert Path("policy.onnx").is_file()
    exec(usage, {})
    assert capsys.readouterr().out.endswith("docked: True\n")


def reference_script(root=ROOT):
    return runpy.run_path(str(root / "scripts/reference.py"))


def test_the_reference_says_what_the_yaml_files_do():
    up_to_date = reference_script()["page"]() == (DOCS / "reference.md").read_text()
    assert up_to_date, "docs/reference.md is stale. Run `python scripts/reference.py`."


def test_the_reference_refuses_a_key_with_no_comment(tmp_path):
    for folder in ("configs", "scripts"):
        shutil.copytree(ROOT / folder, folder)
    with Path("configs/env/multi.yaml").open("a") as file:
        file.write("shuffle: true\n")
    with pytest.raises(ValueError, match=r"configs/env/multi.yaml: give env.shuffle a comment"):
        reference_script(tmp_path)["page"]()


@pytest.mark.long
@pytest.mark.parametrize("algo", choices("algo"))
def test_the_reference_gives_the_defaults_that_an_algorithm_gets(algo):
    section = (DOCS / "reference.md").read_text().split(f"### `algo={algo}`")[1].split("\n#")[0]
    rows = re.findall(r"^\| `algo\.(\w+)` \| `(.*?)` \|", section, re.MULTILINE)
    config = yaml.safe_load(cli(f"algo={algo}", "env=point", "tuned=null", "--cfg", "job").out)
    del config["algo"]["_target_"]
    assert {key: yaml.safe_load(value) for key, value in rows} == config["algo"]
