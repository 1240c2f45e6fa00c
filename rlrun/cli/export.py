"""`rlrun export`: a trained policy as one ONNX file."""

from pathlib import Path

from rlrun.analysis.output import check_output
from rlrun.config.settings import Version
from rlrun.extras import require_extra
from rlrun.run.directory import RunDirectory
from rlrun.run.messages import showing_messages


def export(
    path: Path, *, out: Path, checkpoint: str | None, trust: bool, code: Version | None
) -> None:
    RunDirectory.find(path)
    check_output(out, [".onnx"])
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require_extra(module, "Exporting", "export")

    # Only now is torch worth waiting for.
    from rlrun.analysis.export import export_onnx
    from rlrun.run.load import open_saved

    with showing_messages():
        export_onnx(open_saved(path, checkpoint, trusted=trust, remedy="--trust", code=code), out)
