"""What runs in each of stable-retro's processes. It imports little, so that they start quickly."""

from typing import Any

import gymnasium as gym

from rlrun.envs.wrappers import Env, FrameSkip
from rlrun.errors import InputError, nearest, suggest


def console(
    game: str, arguments: dict[str, Any], *, skip: int, stickiness: float, screen_size: int
) -> Env:
    """The game on a small grey screen."""
    import stable_retro as retro

    _check_game(retro.data, game, arguments.get("state"))
    options: dict[str, Any] = {"render_mode": "rgb_array"} | arguments  # or it opens a window
    if "use_restricted_actions" in options:
        name, choices = str(options["use_restricted_actions"]).upper(), retro.Actions.__members__
        if name not in choices:
            hint = suggest(name, map(str.lower, choices))
            raise InputError(f"env.kwargs.use_restricted_actions cannot be {name.lower()}. {hint}")
        options["use_restricted_actions"] = choices[name]
    try:
        env: Env = FrameSkip(retro.make(game, **options), skip, stickiness)
    except (TypeError, ValueError, AssertionError, AttributeError) as error:
        raise InputError(f"{game} cannot be made with env.kwargs {arguments}: {error!r}") from None
    rate = env.metadata["video.frames_per_second"]  # as the old Gym named it
    env.metadata = {"render_modes": env.metadata["render_modes"], "render_fps": rate}
    env = gym.wrappers.ResizeObservation(env, (screen_size, screen_size))
    return gym.wrappers.GrayscaleObservation(env)


def _check_game(data: Any, game: str, state: str | None) -> None:
    try:
        data.get_romfile_path(game)
    except FileNotFoundError:
        if game in (games := data.list_games()):
            raise InputError(
                f"The ROM of {game} is not installed. Import your copy with: "
                "python -m stable_retro.import FOLDER"
            ) from None
        close = nearest(game, games)
        hint = f"Did you mean env.id={close}?" if close else "Try env.id=Airstriker-Genesis-v0."
        raise InputError(f"stable-retro has no game {game}. {hint}") from None
    states = data.list_states(game)
    if state is not None and state not in states:
        raise InputError(f"env.kwargs.state: {game} has no {state}. {suggest(str(state), states)}")
