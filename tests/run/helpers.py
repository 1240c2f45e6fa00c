"""Small runs, and ways to interrupt one at an exact moment.

As a script, this is rlrun with a signal to itself: helpers.py FUNCTION CALL SIGNAL WORD...
"""

import itertools
import os
import pkgutil
import signal
import subprocess
import sys

from rlrun.cli.main import main

# Called once for each step, and never in the trial.
SERIAL_STEP = "rlrun.sampling.collector.RolloutBuffer.record"
BATCHED_STEP = "rlrun.envs.mujoco.separate.SeparateCopies.step"
STEPS = 32  # of each environment, in an epoch of a small run


def small(*words, env="Homing", algo="trpo"):
    """The overrides for a run of two quick epochs, in a toy or an `env=`. Later ones win."""
    from tests.toys import toy  # here, because as a script this file cannot import `tests`

    chosen = toy(env) if env[0].isupper() else [f"env={env}"]
    size = ["n_epochs=2", f"batch_size={3 * STEPS}", "sampler.n_envs=3"]
    return [f"algo={algo}", *chosen, "~tuned", *size, *words]


def before_call(function, call, action, replace=setattr):
    """Do `action` just before the `call`th call of the function with that dotted name."""
    owner, _, name = function.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    original, calls = getattr(owner, name), itertools.count(1)

    def counted(*args, **kwargs):
        if next(calls) == call:
            action()
        return original(*args, **kwargs)

    replace(owner, name, counted)


def signalled(function, call, number, *words):
    """Run the command in a process of its own, which gets a signal at that call."""
    command = [sys.executable, __file__, function, str(call), number.name, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


if __name__ == "__main__":
    function, call, name, *words = sys.argv[1:]
    before_call(function, int(call), lambda: os.kill(os.getpid(), signal.Signals[name]))
    sys.exit(main(words))
