"""The manual as a whole: its tutorial, its reference, its commands and its links."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, choices, cli, column, evaluate, needs_batch

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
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


def headings(path):
    """The anchors that GitHub gives them."""
    prose = re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https:)([^)" ]+)', page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in headings(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_keys_and_files_that_the_pages_name_exist():
    text = "".join(page.read_text() for page in PAGES if page.name != "architecture.md")
    known = set(re.findall(r"^\| `(\w+\.\w+)", (DOCS / "reference.md").read_text(), re.MULTILINE))
    named = set(re.findall(r"`((?:algo|env|policy|baseline|sampler|eval|log|stop)\.\w+)[`=]", text))
    of_the_examples = {"policy.features", "baseline.horizon", "baseline.rate"}
    lookalikes = {"policy.inputs", "sampler.pt", "sampler.seed"}
    assert named - known - of_the_examples - lookalikes == set()
    paths = re.findall(r"`((?:rlrun|configs|scripts|tests)/[a-z_./-]+)[` ]", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def composable(page):
    """Its commands that start a run or a sweep, with no plugin and no config file of one's own."""
    other = re.compile(r"^(eval|export|import|list|report)$|^resume=|^hydra/|^--config-|^--cfg")
    return [command for command in commands(page) if not any(map(other.search, command))]


@pytest.mark.long
@pytest.mark.parametrize(
    "command", [one for page in PAGES for one in composable(page.read_text())], ids=" ".join
)
def test_a_command_composes(command, monkeypatch):
    monkeypatch.setenv("BROKER_KEY", "a key")
    if "-m" in command:  # its first job
        command = [word.split(",")[0] for word in command if word != "-m"]
    result = cli(*command, "--cfg", "job")
    assert result.status == 0, result.err


@pytest.mark.long
def test_the_config_files_of_the_configuration_page_work():
    page = (DOCS / "configuration.md").read_text()
    Path("conf/experiment").mkdir(parents=True)
    for name, text in zip(["experiment/gentle", "mine"], blocks(page, "yaml"), strict=True):
        Path(f"conf/{name}.yaml").write_text(text)
    own = [command for command in commands(page) if command[0].startswith("--config-")]
    gentle, mine, the_same = (yaml.safe_load(cli(*one, "--cfg", "job").out) for one in own)
    assert gentle["env"]["kwargs"] == {"g": 3.7}
    assert mine["eval"]["every"] == 10
    assert mine == the_same


@pytest.mark.long
def test_the_examples_of_the_python_page_work():
    example, callback = blocks((DOCS / "python.md").read_text(), "python")
    exec(example, names := {})
    assert names["action"] in names["env"].action_space
    exec(callback, names := {"__name__": "__main__"})
    assert column(names["run"], "waited")[-1] == 5


@pytest.mark.long
@pytest.mark.parametrize("name", ["checkpoints", "imitation", "maml", "embedded"])
def test_a_command_accepts_the_run_that_its_page_trained_before(name):
    uses = ("init_from=", "algo.expert=", "env.policy=")
    chained = [
        [word for word in command if not word.startswith(("total_steps=", "n_epochs="))]
        for command in composable((DOCS / f"{name}.md").read_text())
        if any(word.startswith(("run_dir=", *uses)) for word in command)
    ]
    assert len(chained) > 1
    for command in chained:
        result = cli(*command, "n_epochs=1", "batch_size=64", "sampler.n_envs=4")
        assert result.status == 0, (command, result.err)


TRACE = """
import inspect, os, sys
import rlrun
from rlrun.cli.main import main

root, ran = os.path.dirname(rlrun.__file__) + "/", set()

def note(frame, event, _):
    code = frame.f_code
    ours = code.co_filename.startswith(root) and code.co_flags & inspect.CO_NEWLOCALS
    if ours and code.co_name[0] != "<" and frame.f_back.f_code.co_name != "<module>":
        ran.add(code.co_filename.removeprefix(root))
        if event == "return" and code.co_name == "line_search":
            print(*ran, flush=True)
            os._exit(0)

sys.setprofile(note)
main(["algo=trpo", "env=swimmer", "batch_size=400"])
"""


@pytest.mark.long
@needs_batch
def test_the_architecture_page_lists_the_files_that_run_before_a_gradient_step():
    printed = subprocess.check_output([sys.executable, "-c", TRACE], text=True)
    section = (DOCS / "architecture.md").read_text().split("## From the command")[1].split("\n#")[0]
    listed = set(re.findall(r"`([\w/]+\.py)`", section))
    assert "algos/trpo.py" in (ran := set(printed.splitlines()[-1].split()))
    assert ran - listed == set()  # which of the fast paths run may depend on the machine
    assert [name for name in listed if not (ROOT / "rlrun" / name).exists()] == []
