"""`rlrun eval`: playing episodes with a trained policy, to measure, show or save them."""

import json
import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

from pydantic import NonNegativeInt

from rlrun.analysis.evaluate import play
from rlrun.analysis.output import check_output
from rlrun.config.schema import check
from rlrun.config.settings import Episodes, Version
from rlrun.data.demonstrations import save_demonstrations
from rlrun.errors import InputError, counted
from rlrun.run.load import open_saved
from rlrun.run.loggers.terminal import task_lines
from rlrun.run.messages import number, printable, showing_messages
from rlrun.run.video import check_video
from rlrun.run.window import check_window
from rlrun.sampling.camera import prepare_drawing
from rlrun.sampling.episodes import TASK
from rlrun.sampling.evaluation import Evaluator, Recording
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
    as_json: bool,
    video: Path | None,
    render: bool,
    save_episodes: Path | None,
) -> None:
    # Only the result goes to standard output, whatever the environment prints.
    with showing_messages(), redirect_stdout(sys.stderr):
        count = None if episodes is None else check("--episodes", episodes, Episodes)
        if save_episodes:
            check_output(save_episodes, [".npz"], "--save-episodes")
        if video:
            check_video(video := video.expanduser())
        if render:
            check_window("--render", "--video FILE")
        if video or render:
            count = count or 1
            prepare_drawing()
        saved = open_saved(path, checkpoint, trusted=trust, remedy="--trust", code=code)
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
        result = play(saved, evaluator, video=video, render=render)
        played = int(result.pop("episodes"))
        if save_episodes:
            batch, seeds = recording.batch(), recording.seeds or None
            save_demonstrations(save_episodes, batch, saved.policy.spaces, seeds)
            log.info("Wrote %s to %s", counted(played, "episode"), save_episodes)
    if as_json:
        where = {"epoch": saved.checkpoint.epoch, "steps": saved.checkpoint.steps}
        print(json.dumps(result | {"episodes": played} | where))
    else:
        unit = "trial" if saved.env.trial_episodes else "episode"
        for line in [f"{saved.checkpoint.path}, {counted(played, unit)}", *_lines(result)]:
            print(printable(line))


def _lines(result: Metrics) -> list[str]:
    """Each metric under a plain name, as `return` for `return_mean`. The tasks' come last."""
    rows = {
        name.removesuffix("_mean").removesuffix("_rate").replace("_", " "): (
            f"{value:.0%}" if name.endswith("_rate") else number(value)
        )
        for name, value in result.items()
        if not name.startswith(TASK)
    }
    rows["return"] += f" +/- {rows.pop('return std')}"
    width = max(len("success"), *map(len, rows))
    return [f"{name:<{width}} {text}" for name, text in rows.items()] + task_lines(result)
