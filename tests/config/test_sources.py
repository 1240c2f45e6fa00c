from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigSource

from rlrun.config.sources import BUILT_IN, YamlFiles
from tests.support import ROOT


def hydras_reader(path):
    (reader,) = (
        kind for kind in Plugins.instance().discover(ConfigSource) if kind.scheme() == "pkg"
    )
    return reader("main", path)


def test_every_built_in_file_reads_as_it_does_in_hydra():
    ours = YamlFiles(hydras := hydras_reader(BUILT_IN))
    names = [str(path.relative_to(ROOT / "configs")) for path in ROOT.glob("configs/**/*.yaml")]
    assert len(names) > 50
    for name in names:
        assert ours.load_config(name) == hydras.load_config(name), name
    ours.load_config("config").config.pop("defaults")  # as Hydra does with what it is given
    assert ours.load_config("config") == hydras.load_config("config")


def test_a_file_that_is_edited_is_read_again(monkeypatch):
    Path("edited_configs").mkdir()
    Path("edited_configs/__init__.py").touch()
    monkeypatch.syspath_prepend(Path.cwd())
    source = YamlFiles(hydras_reader("pkg://edited_configs"))
    for seed in (1, 2):
        Path("edited_configs/config.yaml").write_text(f"seed: {seed}")
        assert source.load_config("config").config == {"seed": seed}
