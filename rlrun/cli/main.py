"""The `rlrun` command. Each verb imports what it needs, so that help and typos answer at once."""

import argparse
import faulthandler
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

import rlrun
from rlrun.cli.flags import refuse_repeats
from rlrun.errors import InputError, RunError, Stopped, check_system
from rlrun.files import typed_path
from rlrun.run.messages import explain
from rlrun.run.signals import exit_as_failure, handling, stop_at_once
from rlrun.secrets import forget

HELP = """\
rlrun trains reinforcement-learning agents.

  rlrun algo=trpo env=swimmer                    train, with tuned settings
  rlrun algo=ppo env=hopper algo.lr=1e-4 seed=3  set any key
  rlrun algo=ppo env=gym env.id=my_env.py:Reach  or a registered id
  rlrun experiment=trpo_swimmer                  follow a named recipe
  rlrun -m algo=ppo,trpo env=hopper seed=0,1,2   sweep over every combination
  rlrun resume=DIR [n_epochs=800]                go on with a run, exactly
  rlrun resume=DIR code=current                  go on with your edited files
  rlrun algo=ppo env=hopper init_from=DIR        start from a run's networks
  rlrun eval DIR                                 measure a trained policy
  rlrun report DIR... [--out curves.png]         rank runs and draw their curves
  rlrun export DIR --out policy.onnx             write a policy for deployment
  rlrun list [GROUP]                             show the choices

Groups: algo, env, policy, baseline, sampler, experiment
Common keys:
  total_steps or n_epochs        the budget
  batch_size or batch_episodes   how much to collect in each epoch
  seed                           fixes the whole run
  run_dir                        where it goes; by default, under runs/
  eval.every                     epochs between evaluations while training

Flags:
  --cfg job                      print every key and value; do not train
  --config-dir DIR               find your own YAML files and modules in DIR
  --config-name NAME             start from DIR/NAME.yaml; or give a file alone
  -m, --multirun                 sweep
  --hydra-help, --version        Hydra's other flags; rlrun's version

`rlrun eval --help` lists a verb's options.
Exit status: 0 finished, 1 failed, 2 bad input, 130 or 143 stopped by a signal.
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nSee {self.prog} --help.")

    def options(self, words: list[str]) -> dict[str, Any]:
        refuse_repeats(self)
        return vars(self.parse_intermixed_args(words))

    def add_code_flags(self) -> None:
        add = self.add_argument
        add("--trust", action="store_true", help="allow the code that the run names outside rlrun")
        add("--code", choices=["saved", "current"], help="the run's copy of your files, or yours")


def _path(text: str) -> Path:
    try:
        return typed_path(text, "it")
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _eval(words: list[str]) -> None:
    parser = _Parser("rlrun eval", description="Play episodes with a trained policy.")
    add = parser.add_argument
    add("path", metavar="DIR", type=_path, help="a run, or one of its checkpoints")
    add("--checkpoint", metavar="last|best|N", help="the default is last")
    add("--episodes", metavar="N", help="the default is the run's eval.episodes")
    add("--seed", metavar="N", help="play other episodes than the run's own seed gives")
    add("--stochastic", action="store_true", help="sample actions; the default is deterministic")
    add("--json", dest="as_json", action="store_true", help="print the result as JSON")
    add("--video", metavar="FILE", type=_path, help="record the episodes, as .mp4 or .gif")
    add("--render", action="store_true", help="show the episodes in a window")
    add("--save-episodes", metavar="FILE", type=_path, help="as .npz, to give as algo.expert")
    parser.add_code_flags()
    options = parser.options(words)

    from rlrun.run.directory import RunDirectory

    RunDirectory.find(options["path"])  # a mistyped path is not worth waiting for torch

    from rlrun.cli.evaluate import evaluate

    with exit_as_failure():
        evaluate(**options)


def _report(words: list[str]) -> None:
    parser = _Parser("rlrun report", description="Rank runs, grouped by settings, over seeds.")
    add = parser.add_argument
    add("paths", metavar="DIR", type=_path, nargs="+", help="a run, or runs at any depth")
    add(
        "--metric",
        metavar="NAME",
        default="return_recent",
        help="a column of progress.csv; the default is return_recent",
    )
    add("--lowest-first", action="store_true", help="for a metric that is better when lower")
    add(
        "--out",
        metavar="FILE",
        type=_path,
        action="append",
        default=[],
        help="curves as .png, .svg or .pdf, a page as .html, or the table as .csv; may repeat",
    )
    add("--x", choices=["steps", "time"], default="steps", help="what the curves are drawn over")
    add("--smooth", metavar="N", type=int, default=1, help="average the curves over N rows")
    add("--json", dest="as_json", action="store_true", help="print the groups as JSON")
    options = parser.options(words)

    from rlrun.cli.report import report

    report(**options)


def _export(words: list[str]) -> None:
    parser = _Parser("rlrun export", description="Write a trained policy as one ONNX file.")
    add = parser.add_argument
    add("path", metavar="DIR", type=_path, help="a run, or one of its checkpoints")
    add("--out", metavar="FILE", type=_path, required=True, help="such as policy.onnx")
    add("--checkpoint", metavar="last|best|N", help="the default is last")
    parser.add_code_flags()
    options = parser.options(words)

    from rlrun.cli.export import export

    with exit_as_failure():
        export(**options)


def _list(words: list[str]) -> None:
    parser = _Parser("rlrun list", description="Show the choices in each group.")
    parser.add_argument("group", metavar="GROUP", nargs="?")
    parser.add_argument("--config-dir", metavar="DIR", type=_path, help="include your own files")
    options = parser.options(words)

    from rlrun.cli.listing import list_choices

    list_choices(**options)


def _dispatch(words: list[str]) -> None:
    verbs = {"eval": _eval, "report": _report, "export": _export, "list": _list}
    if words and words[0] in verbs:
        verbs[words[0]](words[1:])
    elif not words or words == ["help"] or {"-h", "--help"}.intersection(words):
        print(HELP, end="")
    elif "--version" in words:
        print(f"rlrun {rlrun.__version__}")
    else:
        from rlrun.cli.train import command

        command(words)


def main(words: list[str] | None = None) -> int:
    """Returns the exit status."""
    if not faulthandler.is_enabled():
        faulthandler.enable(2)  # shows where a simulator crashed; sys.stderr may be no real file
    try:
        check_system()
        with handling({signal.SIGINT: stop_at_once, signal.SIGTERM: stop_at_once}):
            _dispatch(sys.argv[1:] if words is None else words)
    except (Exception, Stopped) as error:
        explain(error)
        return error.exit_status if isinstance(error, InputError | RunError | Stopped) else 1
    finally:
        forget()
    return 0
