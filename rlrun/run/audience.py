"""Letting people see a policy while it trains: `plot` and `log.video_every`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rlrun.algos.algorithm import Algorithm
from rlrun.config.settings import RunSettings
from rlrun.envs.generators import GlobalGenerators
from rlrun.run.plot import Plot
from rlrun.run.video import Video, require_extra
from rlrun.run.window import check_window
from rlrun.sampling.camera import Camera
from rlrun.sampling.evaluation import Evaluator


class Audience:
    def __init__(self, settings: RunSettings, algorithm: Algorithm, evaluator: Evaluator) -> None:
        self._wants_plot, self._algorithm, self._evaluator = settings.plot, algorithm, evaluator
        self._plot: Plot | None = None
        if settings.plot:
            check_window("plot=true", "plot=false, and log.video_every=N for videos")
        if settings.log.video_every:
            require_extra("imageio_ffmpeg", "log.video_every")
        if settings.plot or settings.log.video_every:
            with GlobalGenerators().borrowed(0):
                self._camera = Camera(evaluator.env, algorithm.policy.spaces)

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not self._wants_plot:
            yield
            return
        with closing(
            Plot(lambda: replace(self._evaluator.test_envs(), test_tasks=False))
        ) as self._plot:
            yield

    def offer(self, title: str) -> None:
        if self._plot:
            self._plot.offer(self._algorithm.policy, title)

    def record(self, path: Path) -> None:
        """The first of the episodes that an evaluation plays."""
        with Video(path) as video:
            one = replace(self._evaluator, episodes=1)
            self._algorithm.evaluate(self._camera.filming(one, [video]))
