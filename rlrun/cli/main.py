"""The `rlrun` command. Each verb imports what it needs, so that help and typos answer at once."""

import faulthandler
import importlib
import signal
import sys

import rlrun
from rlrun.errors import InputError, RunError, Stopped, check_system
from rlrun.run.messages import explain
from rlrun.run.signals import handling, stop_at_once
from rlrun.secrets import forget

_VERBS = {
    "eval": "evaluate",
    "report": "report",
    "export": "export",
    "import": "importing",
    "list": "listing",
}

HELP = """\
rlrun trains reinforcement-learning agents.

  rlrun algo=trpo env=swimmer                    train, with tuned settings
  rlrun algo=ppo env=hopper algo.lr=1e-4 seed=3  set any key
  rlrun algo=ppo env=gym env.id=my_env.py:Reach  or a registered id
  rlrun experiment=trpo_swimmer                  follow a named recipe
  rlrun -m algo=ppo,trpo env=hopper seed=0,1,2   sweep over every combination
  rlrun resume=DIR [n_epochs=800]                continue a run, bit for bit
  rlrun resume=DIR code=current                  continue with your edited files
  rlrun init_from=DIR [algo.lr=1e-5]             start from a run's networks
  rlrun eval DIR [env.kwargs.mass=1,2]           measure a trained policy
  rlrun report DIR... [--out curves.png]         rank runs and draw their curves
  rlrun export DIR --out policy.onnx             write a policy for deployment
  rlrun import MODEL.zip env=acrobot             adopt a Stable-Baselines3 model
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


def _dispatch(words: list[str], own_process: bool) -> None:
    if words and words[0] in _VERBS:
        importlib.import_module(f"rlrun.cli.{_VERBS[words[0]]}").main(words[1:])
    elif not words or words == ["help"] or {"-h", "--help"}.intersection(words):
        print(HELP, end="")
    elif "--version" in words:
        print(f"rlrun {rlrun.__version__}")
    else:
        from rlrun.cli.train import command

        command(words, own_process=own_process)


def main(words: list[str] | None = None) -> int:
    """Returns the exit status."""
    if not faulthandler.is_enabled():
        faulthandler.enable(2)  # shows where a simulator crashed; sys.stderr may be no real file
    try:
        check_system()
        with handling({signal.SIGINT: stop_at_once, signal.SIGTERM: stop_at_once}):
            _dispatch(sys.argv[1:] if words is None else words, own_process=words is None)
    except (Exception, Stopped) as error:
        explain(error)
        return error.exit_status if isinstance(error, InputError | RunError | Stopped) else 1
    finally:
        forget()
    return 0
