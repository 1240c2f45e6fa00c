from pathlib import Path

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.utils import create_config_search_path

from rlrun.config.compose import BUILT_IN
from rlrun.config.hydra_internals import PackageFiles, Sources
from tests.support import ROOT


def test_every_built_in_file_reads_as_it_does_in_hydra():
    search_path = create_config_search_path(BUILT_IN)
    ours, hydras = Sources(search_path), ConfigRepository(search_path)
    names = [str(path.relative_to(ROOT / "configs")) for path in ROOT.glob("configs/**/*.yaml")]
    assert len(names) > 50
    for name in [*names, "config.yaml"]:  # by now that one has been read, and its defaults taken
        assert ours.load_config(name) == hydras.load_config(name), name


def test_a_file_that_is_edited_is_read_again(monkeypatch):
    Path("edited_configs").mkdir()
    Path("edited_configs/__init__.py").touch()
    monkeypatch.syspath_prepend(Path.cwd())
    source = PackageFiles("main", "pkg://edited_configs")
    for seed in (1, 2):
        Path("edited_configs/config.yaml").write_text(f"seed: {seed}")
        assert source.load_config("config").config == {"seed": seed}
