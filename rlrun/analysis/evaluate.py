"""Evaluating a saved policy as its run did, with a window or a video if asked."""

import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path

from rlrun.config.keys import Config
from rlrun.errors import InputError, Stopped
from rlrun.run.build import make_algorithm, numerics
from rlrun.run.load import Saved
from rlrun.run.video import Video
from rlrun.run.window import Window, WindowClosed
from rlrun.sampling.camera import Camera, Screen
from rlrun.sampling.evaluation import Evaluator
from rlrun.types import Metrics

log = logging.getLogger(__name__)


def play(saved: Saved, evaluator: Evaluator, *, video: Path | None, render: bool) -> Metrics:
    """The evaluation's metrics, with the number of `episodes` that it played."""
    video = video and saved.code.reach(video)
    algorithm, copies = None, saved.copies
    with saved.code.active(), numerics(saved.settings), ExitStack() as stack:
        if saved.run.record().get("evaluates_itself"):
            config: Config = saved.config | {"sampler": {}}  # not built, and so needs no trust
            copies.admit(saved.run, config)
            algorithm = make_algorithm(config, saved.settings, saved.policy, saved.env, copies)
            saved.checkpoint.load_networks(algorithm.networks())
        if video or render:
            camera = Camera(saved.env, saved.policy.spaces)
            screens: list[Screen] = []
            if render:
                screens.append(stack.enter_context(closing(Window(str(saved.checkpoint.path)))))
            if video:
                screens.append(recorder := stack.enter_context(Video(video)))
            evaluator = camera.filming(evaluator, screens)
        try:
            result = evaluator(saved.policy) if algorithm is None else algorithm.evaluate(evaluator)
        except WindowClosed:
            raise Stopped(signal.SIGINT) from None
    if video and recorder.seconds:
        log.info("Wrote %.1f s of video to %s", recorder.seconds, video)
    if not result:
        raise InputError(f"{saved.checkpoint.path} has found nothing to play yet. Train on.")
    return {"episodes": evaluator.episodes} | result
