"""`rlrun eval` and `rlrun.load_policy`: using what a run has learned."""

import json
import logging
import os
import signal
import sys
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeInt

from rlrun.analysis.trained import TrainedPolicy
from rlrun.cli.assembly import make_policy, numerics, read_settings
from rlrun.cli.construct import check
from rlrun.cli.trust import admit
from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError, Stopped
from rlrun.nets.policy import Policy
from rlrun.run.checkpoints import Checkpoint, Checkpoints, Which
from rlrun.run.directory import RunDirectory
from rlrun.run.display import number
from rlrun.run.messages import counted, printable, showing_messages
from rlrun.run.settings import Episodes, RunSettings
from rlrun.run.video import Video, check_video
from rlrun.run.window import Window, WindowClosed, check_window
from rlrun.sampling.camera import Camera, Screen, prepare_drawing
from rlrun.sampling.evaluation import Evaluator
from rlrun.sampling.local import EnvCount
from rlrun.types import Metrics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Saved:
    policy: Policy
    env: EnvFactory
    settings: RunSettings
    n_envs: int
    checkpoint: Checkpoint


def open_saved(path: Path, which: Which | None, *, trusted: bool, remedy: str) -> Saved:
    run, epoch = RunDirectory.find(path)
    if which is None:
        which = "last" if epoch is None else epoch
    elif epoch is not None:
        raise InputError(f"{path} is already one checkpoint, so do not choose another.")
    config = run.config()
    unused = ("algo", "baseline", "sampler")
    admit(run, {k: v for k, v in config.items() if k not in unused}, trusted=trusted, remedy=remedy)
    checkpoint = Checkpoints(run, networks_only=True).find(check("checkpoint", which, Which))
    settings = read_settings(config)
    with numerics(settings):
        policy, env = make_policy(config, settings.seed)
    checkpoint.load_networks({"policy": policy})
    n_envs = check("sampler.n_envs", config["sampler"].get("n_envs", 1), EnvCount)
    return Saved(policy, env, settings, n_envs, checkpoint)


def load_policy(
    path: str | os.PathLike[str], *, checkpoint: Which | None = None, trust: bool = False
) -> TrainedPolicy:
    """The policy of a run, or of one of its checkpoints.

    `checkpoint` is "last" (the default), "best" or an epoch. `trust` allows importing the code that
    the run names outside rlrun.
    """
    saved = open_saved(Path(path), checkpoint, trusted=trust, remedy="trust=True")
    return TrainedPolicy(saved.policy, saved.env, saved.settings.seed)


def _watch(saved: Saved, evaluator: Evaluator, path: Path | None, render: bool) -> Metrics:
    camera = Camera(saved.env, saved.policy.spaces)
    with ExitStack() as stack:
        screens: list[Screen] = []
        if render:
            screens.append(stack.enter_context(closing(Window(str(saved.checkpoint.path)))))
        if path:
            screens.append(video := stack.enter_context(Video(path)))
        result = camera.evaluate(saved.policy, evaluator, screens)
    if path:
        log.info("Wrote %.1f s of video to %s", video.seconds, path)
    return result


def evaluate(
    path: Path,
    *,
    checkpoint: Which | None,
    episodes: str | None,
    seed: str | None,
    stochastic: bool,
    trust: bool,
    as_json: bool,
    video: Path | None,
    render: bool,
) -> None:
    # Only the result goes to standard output, whatever the environment prints.
    with showing_messages(), redirect_stdout(sys.stderr):
        count = None if episodes is None else check("--episodes", episodes, Episodes)
        if video:
            check_video(video := video.expanduser())
        if render:
            check_window("--render", "--video FILE")
        if video or render:
            count = count or 1
            prepare_drawing()
        saved = open_saved(path, checkpoint, trusted=trust, remedy="--trust")
        evaluator = Evaluator(
            env=saved.env,
            seed=saved.settings.seed if seed is None else check("--seed", seed, NonNegativeInt),
            n_envs=saved.n_envs,
            episodes=count or saved.settings.eval.episodes,
            stochastic=stochastic or saved.settings.eval.stochastic,
        )
        with numerics(saved.settings):
            try:
                watched = video or render
                result = (
                    _watch(saved, evaluator, video, render) if watched else evaluator(saved.policy)
                )
            except WindowClosed:
                raise Stopped(signal.SIGINT) from None
    if as_json:
        where = {"epoch": saved.checkpoint.epoch, "steps": saved.checkpoint.steps}
        print(json.dumps(result | {"episodes": evaluator.episodes} | where))
        return
    print(printable(f"{saved.checkpoint.path}, {counted(evaluator.episodes, 'episode')}"))
    print(f"return  {number(result['return_mean'])} +/- {number(result['return_std'])}")
    print(f"length  {number(result['length_mean'])}")
    if "success_rate" in result:
        print(f"success {result['success_rate']:.0%}")
