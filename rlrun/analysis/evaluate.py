"""Evaluating a saved policy as its run did, with a window or a video if asked."""

import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path

from pydantic import NonNegativeInt

from rlrun.analysis.output import check_output
from rlrun.config.keys import Config, as_text
from rlrun.config.schema import check
from rlrun.config.settings import Episodes, Version
from rlrun.data.demonstrations import save_demonstrations
from rlrun.errors import InputError, Stopped, counted
from rlrun.run.build import make_algorithm, numerics
from rlrun.run.load import Saved, open_saved
from rlrun.run.messages import number
from rlrun.run.video import Video, check_video
from rlrun.run.window import Window, WindowClosed, check_window
from rlrun.sampling.camera import Camera, Screen, prepare_drawing
from rlrun.sampling.episodes import AGENT, TASK
from rlrun.sampling.evaluation import Evaluator, Recording
from rlrun.secrets import masked
from rlrun.types import Metrics

log = logging.getLogger(__name__)


def evaluate(
    path: Path,
    *,
    checkpoint: str | None,
    episodes: str | None,
    seed: str | None,
    stochastic: bool,
    trust: bool,
    code: Version | None,
    video: Path | None,
    render: bool,
    save_episodes: Path | None,
    conditions: Config,
) -> tuple[Saved, Metrics]:
    """The metrics come with the number of `episodes` that were played."""
    count = None if episodes is None else check("--episodes", episodes, Episodes)
    if save_episodes:
        check_output(save_episodes, [".npz"], "--save-episodes")
    if video:
        check_video(video)
    if render:
        check_window("--render", "--video FILE")
    if video or render:
        count = count or 1
        prepare_drawing()
    saved = open_saved(
        path, checkpoint, trusted=trust, remedy="--trust", code=code, conditions=conditions
    )
    if save_episodes and saved.env.trial_episodes:
        raise InputError(
            "--save-episodes cannot hold trials of several episodes, and this run has "
            f"env.trial_episodes={saved.env.trial_episodes}. Drop the flag."
        )
    recording = Recording()
    count = count or saved.settings.eval.episodes
    evaluator = Evaluator(
        env=saved.env,
        seed=saved.settings.seed if seed is None else check("--seed", seed, NonNegativeInt),
        n_envs=saved.n_envs,
        episodes=count if video or render else saved.env.profile.round_up_episodes(count),
        stochastic=stochastic or saved.settings.eval.stochastic,
        recording=recording if save_episodes else None,
    )
    result = _play(saved, evaluator, video=video, render=render)
    if save_episodes:
        batch, seeds = recording.batch(), recording.seeds or None
        save_demonstrations(save_episodes, batch, saved.policy.spaces, seeds)
        log.info("Wrote %s to %s", counted(int(result["episodes"]), "episode"), save_episodes)
    return saved, result


def _play(saved: Saved, evaluator: Evaluator, *, video: Path | None, render: bool) -> Metrics:
    video = video and saved.code.reach(video)
    algorithm, copies = None, saved.copies
    with saved.code.active(), numerics(saved.settings), ExitStack() as stack:
        if saved.run.record().get("evaluates_itself"):
            config: Config = saved.config | {"sampler": {}, "callbacks": []}  # not built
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


def as_table(results: list[tuple[Config, Metrics]]) -> list[str]:
    """A row for each set of conditions."""
    success = any("success_rate" in result for _, result in results)
    rows = [[*results[0][0], "return", "+/-", "length", *["success"] * success]]
    for conditions, result in results:
        cells = [number(result[name]) for name in ("return_mean", "return_std", "length_mean")]
        cells += [f"{result.get('success_rate', 0):.0%}"] * success
        rows.append([*map(as_text, masked(conditions).values()), *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def as_lines(result: Metrics) -> list[str]:
    """Each metric under a plain name, as `return` for `return_mean`. Tasks and agents come last."""
    rows = {
        name.removesuffix("_mean").removesuffix("_rate").replace("_", " "): (
            f"{value:.0%}" if name.endswith("_rate") else number(value)
        )
        for name, value in result.items()
        if not name.startswith((TASK, AGENT))
    }
    rows["return"] += f" +/- {rows.pop('return std')}"
    width = max(len("success"), *map(len, rows))
    lines = [f"{name:<{width}} {text}" for name, text in rows.items()]
    return lines + _table(result, TASK) + _table(result, AGENT)


def _table(metrics: Metrics, kind: str) -> list[str]:
    """The tasks or the agents in `metrics`, one to a line."""
    ending = "/return_mean"
    tasks = [key.removesuffix(ending) for key in metrics if key.startswith(kind) and ending in key]
    width = max(map(len, tasks), default=0) - len(kind)
    return [
        f"  {task.removeprefix(kind):<{width}}  return {number(metrics[task + ending]):>9}"
        + (f"  success {metrics[key]:>4.0%}" if (key := f"{task}/success_rate") in metrics else "")
        for task in tasks
    ]
