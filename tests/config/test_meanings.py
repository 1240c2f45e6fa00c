"""The marks on the parameters of a user's own part decide what its keys mean."""

import json
from pathlib import Path

import pytest

from tests.run.helpers import small
from tests.support import cli, column, refused, train

PARTS = """\
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from rlrun import Key
from rlrun.parts import VPG


@dataclass(kw_only=True)
class Mine(VPG):
    slots: Annotated[int, Key.FIXED]
    lanes: Annotated[int, Key.ROUNDING]
    gain: float
    table: Annotated[str, Key.PATH]

    def improve(self, samples, progress):
        return {"gain": self.gain, "table": float(Path(self.table).read_text())}
"""
YAML = """\
defaults: [vpg, _self_]
_target_: my_parts.Mine
slots: 1
lanes: 1
gain: 1
table: one.txt
"""


@pytest.fixture(autouse=True)
def files():
    Path("conf/algo").mkdir(parents=True)
    Path("conf/algo/mine.yaml").write_text(YAML)
    Path("conf/my_parts.py").write_text(PARTS)
    Path("one.txt").write_text("1")


def mine(*words):
    return ["--config-dir=conf", *small(*words, algo="mine", env="cartpole")]


def test_a_resume_follows_the_marks():
    run = train(*mine())
    resume = [f"resume={run}", "n_epochs=3", "trust=true"]
    assert "algo.slots is 1 there, not 2" in refused(*resume, "algo.slots=2")
    result = cli(*resume, "algo.gain=5", "algo.lanes=2")
    assert "With another algo.lanes" in result.err
    assert column(run, "gain") == [1, 1, 5]


def test_a_path_is_text_and_may_start_at_home(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("a=b, é.txt").write_text("7")
    assert column(train(*mine("algo.table=~/a=b, é.txt")), "table") == [7, 7]


def test_recorded_marks_cannot_lift_the_need_for_trust():
    run = train(*small())
    record = json.loads((run / "run.json").read_text())
    assert "code_with_colon" in record["marks"]["env.id"]
    record["marks"]["env.id"] = "no_effect"
    (run / "run.json").write_text(json.dumps(record))
    assert "names code outside rlrun" in refused(f"resume={run}", "n_epochs=3")


def test_init_from_takes_a_users_policy_whose_key_has_a_built_in_name():
    Path("conf/policy").mkdir()
    Path("conf/policy/wide.yaml").write_text("_target_: wide.Wide\ninit_std: 1\n")
    Path("conf/wide.py").write_text(
        "from rlrun.parts import RandomPolicy\n"
        "class Wide(RandomPolicy):\n"
        "    def __init__(self, *, spaces, inputs, init_std: float):\n"
        "        super().__init__(spaces=spaces, inputs=inputs)\n"
    )
    words = ["--config-dir=conf", *small("policy=wide", algo="nop", env="pendulum")]
    result = cli(*words, f"init_from={train(*words)}", "policy.init_std=0.5")
    assert "Starting from the networks" in result.out, result.err
