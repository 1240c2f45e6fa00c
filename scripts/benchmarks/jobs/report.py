"""A report on 200 runs of 1,000 epochs: 20 settings of 10 seeds, made from one real run."""

import csv
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import yaml
from benchmarks.measure import RLRUN, Finding, execute, progress, trained

SETTINGS, SEEDS, EPOCHS = 20, 10, 1000


def make_sweep(model: Path, sweep: Path) -> None:
    """Runs with the config and columns of `model`, and made-up figures."""
    config, columns = yaml.safe_load((model / "config.yaml").read_text()), [*progress(model)[0]]
    rng, epochs = np.random.default_rng(0), np.arange(1, EPOCHS + 1)
    for setting, seed in np.ndindex(SETTINGS, SEEDS):
        (folder := sweep / f"{setting}_{seed}").mkdir(parents=True)
        shutil.copy(model / "run.json", folder)
        config["seed"], config["algo"]["lr"] = seed, (setting + 1) / 10_000
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        figures = {name: rng.normal(size=EPOCHS) for name in columns} | {
            "epoch": epochs,
            "steps": epochs * config["batch_size"],
            "return_recent": rng.normal(0.1 + setting / 50, 2, EPOCHS).cumsum(),
            "time/elapsed": epochs * rng.uniform(0.5, 0.6),
        }
        with (folder / "progress.csv").open("w", newline="") as file:
            rows = zip(*(column.tolist() for column in figures.values()), strict=True)
            csv.writer(file).writerows([figures, *rows])


def run(repeats: int) -> Iterator[Finding]:
    with (
        trained("algo=ppo", "env=cartpole", "n_epochs=1") as (model, _),
        tempfile.TemporaryDirectory() as folder,
    ):
        make_sweep(model, Path(folder, "sweep"))
        command = [RLRUN, "report", "sweep", "--json"]
        for what, flags in {
            "the table": [],
            "with a figure": ["--out=curves.png"],
            "with the page": ["--out=report.html"],
        }.items():
            usages = [execute([*command, *flags], cwd=folder) for _ in range(repeats)]
            assert [group["seeds"] for group in json.loads(usages[0].output)] == [SEEDS] * SETTINGS
            yield Finding(what, median(usage.seconds for usage in usages), "s", under=10)
