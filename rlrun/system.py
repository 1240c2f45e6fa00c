"""Running one of rlrun's modules as a process of its own, with a pipe to it.

It is a plain subprocess, since `multiprocessing` would run the user's script again, and lets no
daemonic worker have children.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from rlrun.importer import active_code

_CODE = "RLRUN_CODE_DESCRIPTOR"


def start_child(module: str) -> tuple[subprocess.Popen[bytes], Connection]:
    """The process, and our end of the pipe. The module finds its own with `pipe_to_parent`.

    From that call on, it imports the same version of the user's code as this process does.
    """
    ours, theirs = Pipe()
    # A file, since a pipe would hold too little until the child had started.
    with theirs, tempfile.TemporaryFile() as code:
        pickle.dump(active_code(), code)
        code.seek(0)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno(), code.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), _CODE: str(code.fileno())},
            process_group=0,  # out of reach of Ctrl-C, even while it starts
        )
    return process, ours


def pipe_to_parent() -> Connection:
    pipe = Connection(int(sys.argv[1]))
    if descriptor := os.environ.pop(_CODE, None):
        with os.fdopen(int(descriptor), "rb") as file:
            if code := pickle.load(file):
                code.take_over()
    return pipe


def usable_cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
