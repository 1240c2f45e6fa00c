"""Installed outside the checkout, from a wheel or from git, the headline command runs."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT, column

pytestmark = pytest.mark.long


def call(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source():
    """A copy, since building leaves files behind."""
    for name in ("rlrun", "configs"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, "source")
    return Path("source").resolve()


def assert_installs_and_trains(requirement, source):
    """The new environment borrows this one's dependencies, but not its rlrun."""
    home = Path("venv").resolve()
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, offline = home / "bin/python", ["--no-deps", "--no-index", "--no-build-isolation"]
    call(python, "-m", "pip", "install", "--ignore-installed", *offline, requirement)
    shutil.rmtree(source)

    places = call(
        python, "-c", "import rlrun.configs; print(*rlrun.__path__, *rlrun.configs.__path__)"
    )
    assert places.strip() == f"{packages}/rlrun {packages}/rlrun/configs"
    # The source is gone, and pip may ask no index. This environment has the video extra.
    script = "from rlrun.extras import install_command; print(install_command('video'))"
    assert "imageio-ffmpeg" in call("sh", "-c", call(python, "-c", script).strip() + " --no-index")
    out = call(home / "bin/rlrun", "algo=trpo", "env=swimmer", "n_epochs=2")
    assert "tuned/trpo/swimmer.yaml" in out
    assert len(column("runs/trpo-swimmer-1", "return_mean")) == 1


def test_from_a_wheel_that_holds_every_file(source):
    wanted = {
        f"{'rlrun/' * (folder == 'configs')}{path.relative_to(source)}"
        for folder in ("rlrun", "configs")
        for path in (source / folder).rglob("*")
        if path.suffix in (".py", ".yaml", ".typed", ".cpp", ".h")
    }
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir=dist", source)  # via the sdist
    (wheel,) = Path("dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()
    assert_installs_and_trains(wheel, source)


def test_from_a_git_url(source):
    settings = ["user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false"]
    git = ["git", "-C", source, *(word for setting in settings for word in ("-c", setting))]
    for words in (["init"], ["add", "."], ["commit", "--message=Add rlrun"]):
        call(*git, *words)
    assert_installs_and_trains(f"git+{source.as_uri()}", source)
