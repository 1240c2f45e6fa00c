"""`rlrun export`: a trained policy as one ONNX file."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.analysis.output import check_output
from rlrun.config.settings import Version
from rlrun.errors import InputError
from rlrun.extras import install_command
from rlrun.run.directory import RunDirectory
from rlrun.run.messages import showing_messages

if TYPE_CHECKING:
    from rlrun.run.checkpoints import Which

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
    from rlrun.analysis.export import export_onnx
    from rlrun.run.load import open_saved

    with showing_messages():
        export_onnx(open_saved(path, checkpoint, trusted=trust, remedy="--trust", code=code), out)
