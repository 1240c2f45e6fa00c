"""Writing frames to a video file."""

import importlib
import logging
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from rlrun.errors import InputError, RunError
from rlrun.extras import require_extra
from rlrun.files import TEMPORARY
from rlrun.types import Array

log = logging.getLogger(__name__)

CLIP_SECONDS = 6  # a GIF is a short, small clip, because the format takes so much room
_REPORT_SECONDS = 3
_MOST_FPS = {".mp4": 30.0, ".gif": 12.5}
_ENCODING = {
    # Players need even sides, and this pixel format.
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -movflags +faststart -f mp4",
    ".gif": "-vf scale=min(iw\\,256):-1:flags=area,split[a][b];[a]palettegen=24[colours];"
    "[b][colours]paletteuse=none -f gif",
}


def check_video(path: Path) -> None:
    if path.suffix.lower() not in _ENCODING:
        raise InputError(f"Cannot record to {path}: the name must end in .mp4 or .gif.")
    if path.is_dir():
        raise InputError(f"Cannot record to {path}: it is a folder. Name a file.")
    require_extra("imageio_ffmpeg", "A video", "video")


class Video:
    """A screen that records. The file takes the place of `path` once it is complete."""

    def __init__(self, path: Path) -> None:
        self._path, self._kind = path, path.suffix.lower()
        self._temporary = path.absolute().with_name(path.name + TEMPORARY)
        self._encoder: subprocess.Popen[bytes] | None = None
        self._reported = time.monotonic()
        self.most_fps = _MOST_FPS[self._kind]
        self.seconds = 0.0

    def __enter__(self) -> Self:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._temporary.touch()
        except OSError as error:
            raise InputError(f"Cannot write to {self._path}: {error.strerror}.") from None
        self._complaints = tempfile.TemporaryFile()
        return self

    def show(self, frame: Array, fps: float) -> None:
        if self._encoder is None:
            self._encoder, self._shape = self._start(frame, fps), frame.shape
        if frame.shape != self._shape:  # as when tasks differ
            frame = np.asarray(Image.fromarray(frame).resize(self._shape[1::-1]))
        assert self._encoder.stdin
        with suppress(BrokenPipeError):  # its exit status will tell
            self._encoder.stdin.write(frame.data)
        self.seconds += 1 / fps
        if self._kind == ".gif" and self.seconds >= CLIP_SECONDS - 1e-6:
            self.most_fps = 0
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            log.info("Recording: %.0f s of video so far.", self.seconds)

    def _start(self, frame: Array, fps: float) -> "subprocess.Popen[bytes]":
        program = importlib.import_module("imageio_ffmpeg").get_ffmpeg_exe()
        height, width, _ = frame.shape
        source = f"-y -v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
        return subprocess.Popen(
            [program, *source.split(), *_ENCODING[self._kind].split(), self._temporary],
            stdin=subprocess.PIPE,
            stderr=self._complaints,
            process_group=0,  # out of reach of Ctrl-C, after which a run finishes its epoch
        )

    def __exit__(self, failure: object, *details: object) -> None:
        try:
            if self._encoder:
                self._encoder.communicate()
            if self._encoder and not failure:
                if self._encoder.returncode:
                    self._complaints.seek(0)
                    cause = self._complaints.read().decode(errors="replace").strip()
                    raise RunError(f"Could not write {self._path}: {cause}")
                self._temporary.replace(self._path)
        finally:
            self._complaints.close()
            self._temporary.unlink(missing_ok=True)
