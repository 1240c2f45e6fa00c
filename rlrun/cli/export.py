"""`rlrun export`: a trained policy as one ONNX file."""

from rlrun.analysis.output import check_output
from rlrun.cli.parser import Parser, path
from rlrun.extras import require_extra
from rlrun.run.directory import RunDirectory
from rlrun.run.messages import showing_messages
from rlrun.run.signals import exit_as_failure


def main(words: list[str]) -> None:
    parser = Parser("rlrun export", description="Write a trained policy as one ONNX file.")
    add = parser.add_argument
    add("path", metavar="DIR", type=path, help="a run, or one of its checkpoints")
    add("--out", metavar="FILE", type=path, required=True, help="such as policy.onnx")
    add("--checkpoint", metavar="last|best|N", help="the default is last")
    parser.add_code_flags()
    options = parser.options(words)
    RunDirectory.find(options.path)
    check_output(options.out, [".onnx"])
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require_extra(module, "Exporting", "export")

    # Only now is torch worth waiting for.
    from rlrun.analysis.export import export_onnx
    from rlrun.run.load import open_saved

    with exit_as_failure(), showing_messages():
        which, trust, code = options.checkpoint, options.trust, options.code
        saved = open_saved(options.path, which, trusted=trust, remedy="--trust", code=code)
        export_onnx(saved, options.out)
