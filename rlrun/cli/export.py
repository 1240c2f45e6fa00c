"""`rlrun export`: a trained policy as one ONNX file."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import rlrun
from rlrun.analysis.output import check_output
from rlrun.errors import InputError
from rlrun.extras import install_command
from rlrun.files import write_whole
from rlrun.run.code import Version
from rlrun.run.directory import RunDirectory
from rlrun.run.messages import showing_messages

if TYPE_CHECKING:
    from rlrun.run.checkpoints import Which

log = logging.getLogger(__name__)

_PACKAGES = ("onnx", "onnxscript", "onnxruntime")


def export(
    path: Path, *, out: Path, checkpoint: "Which | None", trust: bool, code: Version | None
) -> None:
    RunDirectory.find(path)
    check_output(out, [".onnx"])
    if missing := [name for name in _PACKAGES if not find_spec(name)]:
        raise InputError(
            f"Exporting needs {missing[0]}, which is not installed. To install it:\n"
            f"  {install_command('export')}"
        )

    # Only now is torch worth waiting for.
    from rlrun.analysis.export.convert import CHECKED_STEPS, convert
    from rlrun.run.build import numerics
    from rlrun.run.load import open_saved

    with showing_messages():
        saved = open_saved(path, checkpoint, trusted=trust, remedy="--trust", code=code)
        about = {
            "rlrun_version": rlrun.__version__,
            "epoch": str(saved.checkpoint.epoch),
            "steps": str(saved.checkpoint.steps),
        }
        with saved.code.active(), numerics(saved.settings):
            result = convert(saved.policy, saved.env, saved.settings.seed, about)
        write_whole(out, result.content)

        log.info("Wrote %s from %s", out, saved.checkpoint.path)
        width = max(map(len, result.inputs | result.outputs))
        for side, tensors in (("input", result.inputs), ("output", result.outputs)):
            for name, signature in tensors.items():
                log.info("  %-6s  %-*s  %s", side, width, name, signature)
        log.info(
            "Over %d steps it differs from the trained policy by at most %.1e%s.",
            CHECKED_STEPS,
            result.difference,
            ", and in one choice" * result.ties,
        )
        if "feedback" in result.inputs:
            log.info(
                "Start each trial with a state and a feedback of zeros. Then pass next_state back "
                "in, with the last reward and done flag as the feedback."
            )
        elif "state" in result.inputs:
            log.info("Start each episode with a state of zeros, then pass next_state back in.")
        if result.wrappers:
            log.info("Not in the file, so apply them yourself: %s.", ", ".join(result.wrappers))
        if saved.settings.eval.stochastic:
            log.warning(
                "This run is evaluated by sampling, but the file takes the likeliest action."
            )
