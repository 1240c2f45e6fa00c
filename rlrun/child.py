"""Running one of rlrun's modules as a process of its own, with a pipe to it.

It is a plain subprocess, since `multiprocessing` would run the user's script again, and lets no
daemonic worker have children.
"""

import os
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection


def start_child(module: str) -> tuple[subprocess.Popen[bytes], Connection]:
    """The process, and our end of the pipe. The module finds its own with `pipe_to_parent`."""
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # out of reach of Ctrl-C, even while it starts
        )
    return process, ours


def pipe_to_parent() -> Connection:
    return Connection(int(sys.argv[1]))
