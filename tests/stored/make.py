"""Store small runs of this release, for every later one to open: python tests/stored/make.py

They go in tests/stored/VERSION, or in the folder given, with what this release makes of them in
expected.json. Never change one that has been released.
"""

import contextlib
import csv
import io
import json
import shutil
import sys
import tempfile
from pathlib import Path

import rlrun
from rlrun.cli.main import main

OWN_CODE = Path(__file__).with_name("stored_envs.py")
SMALL = [
    *("~tuned", "n_epochs=2", "batch_size=24", "sampler.n_envs=2"),
    *("eval.every=2", "eval.episodes=2", "env.max_episode_length=20"),
]
OFF_POLICY = ["algo.critic_hidden_sizes=[4]", "algo.warmup_steps=24", "algo.minibatch_size=8"]
IMITATION = [
    *("algo.expert=rlrun.experts:point", "algo.expert_episodes=2"),
    *("algo.discriminator_hidden_sizes=[4]", "baseline.hidden_sizes=[4]"),
]
RUNS = {
    "trpo": ["algo=trpo", "env=swimmer"],
    "ppo": ["algo=ppo", "env=cartpole", "baseline.hidden_sizes=[4]"],
    "vpg_gru": ["algo=vpg", "env=pendulum", "policy=gru", "policy.memory_size=4"],
    "sac": ["algo=sac", "env=pendulum", *OFF_POLICY],
    "maml": ["algo=maml_ppo", "env=point", "env.kwargs.goal=null"],
    "rl2": ["algo=rl2_trpo", "env=bandit", "policy.memory_size=4"],
    "multi": ["experiment=trpo_multi_point"],
    "embedded": ["algo=trpo", "env=embedded", "env.id=rlrun/Point-v0", "env.policy=multi"],
    "go_explore": ["algo=go_explore", "env=cartpole"],
    "gail": ["algo=gail", "env=point", *IMITATION],
    "td3": ["algo=td3", "env=pendulum", *OFF_POLICY],
    "workers": ["algo=vpg", "env=cartpole", "sampler=process", "sampler.n_workers=2"],
    "own": ["algo=vpg", "env=gym", "env.id=stored_envs.py:Doors", "env.frame_stack=2"],
    "own_saved": ["algo=vpg", "env=gym", "env.id=stored_envs.py:SavedDoors"],
    "own_normalised": ["algo=vpg", "env=gym", "env.id=stored_envs.py:normalised_doors"],
    "own_masked": ["algo=vpg", "env=gym", "env.id=stored_envs.py:LockedLate"],
    "sweep": ["-m", "algo=vpg", "env=cartpole", "algo.lr=0.01,0.1", "seed=0,1"],
}


def make(folder):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copy(OWN_CODE, ".")
        for name, words in RUNS.items():
            network = ["policy.hidden_sizes=[4]"] * (name != "go_explore")
            rlrun.train([*words, *SMALL, *network, f"run_dir={name}"])
            _without_paths(Path(shutil.copytree(name, folder / name)), Path.cwd())
        runs = sorted(path.parent for path in Path().glob("**/run.json"))
        report = printed("report", "sweep", "--json")
        expected = {str(run): behaviour(run) for run in runs if "copies" not in run.parts}
    text = json.dumps({"runs": expected, "report": report}, indent=1)
    (folder / "expected.json").write_text(text + "\n")


def behaviour(run):
    """Its evaluation, and the row that it logs if it trains for one more epoch."""
    evaluation = printed("eval", run, "--json", "--trust")
    rlrun.train([f"resume={run}", "n_epochs=3", "trust=true"])
    with (run / "progress.csv").open(newline="") as file:
        *_, row = csv.DictReader(file)
    row = {key: float(cell) for key, cell in row.items() if cell and not key.startswith("time/")}
    return {"evaluation": evaluation, "next_row": row}


def printed(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(list(map(str, words))) == 0
    return json.loads(out.getvalue())


def _without_paths(run, origin):
    for pattern in ("run.log", ".lock", "events.*", "multirun.yaml"):
        for path in run.rglob(pattern):
            path.unlink()
    for path in run.rglob("*.json"):
        path.write_text(path.read_text().replace(str(origin), "."))


if __name__ == "__main__":
    default = Path(__file__).parent / rlrun.__version__
    make(Path(sys.argv[1] if sys.argv[1:] else default).resolve())
