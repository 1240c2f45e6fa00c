"""`rlrun eval`: playing episodes with a trained policy, to measure, show or save them."""

import json
import sys
from contextlib import redirect_stdout

from rlrun.cli.parser import Parser, path
from rlrun.errors import InputError, counted
from rlrun.run.directory import RunDirectory
from rlrun.run.messages import printable, showing_messages
from rlrun.run.signals import exit_as_failure
from rlrun.secrets import as_config, masked, remember


def main(words: list[str]) -> None:
    parser = Parser("rlrun eval", description="Play episodes with a trained policy.")
    add = parser.add_argument
    add("path", metavar="DIR", type=path, help="a run, or one of its checkpoints")
    add("overrides", metavar="env.KEY=VALUE", nargs="*", help="other conditions; a,b makes a table")
    add("--checkpoint", metavar="last|best|N", help="the default is last")
    add("--episodes", metavar="N", help="the default is the run's eval.episodes")
    add("--seed", metavar="N", help="play other episodes than the run's own seed gives")
    add("--stochastic", action="store_true", help="sample actions; the default is deterministic")
    add("--json", action="store_true", help="print the result as JSON")
    add("--video", metavar="FILE", type=path, help="record the episodes, as .mp4 or .gif")
    add("--render", action="store_true", help="show the episodes in a window")
    add("--save-episodes", metavar="FILE", type=path, help="as .npz, to give as algo.expert")
    parser.add_code_flags()
    remember(as_config(words))
    options = parser.options(words)
    RunDirectory.find(options.path)  # a mistyped path is not worth waiting for torch

    from rlrun.analysis.evaluate import as_lines, as_table, evaluate
    from rlrun.config.overrides import combinations

    as_json, grid = vars(options).pop("json"), combinations(vars(options).pop("overrides"))
    if len(grid) > 1 and (options.video or options.save_episodes):
        raise InputError("A file holds the episodes of one evaluation. Give each key one value.")
    # Only the result goes to standard output, whatever the environment prints.
    with exit_as_failure(), showing_messages(), redirect_stdout(sys.stderr):
        results = []
        for conditions in grid:
            saved, result = evaluate(**vars(options), conditions=conditions)
            played = int(result.pop("episodes"))
            results.append((conditions, result))
    if as_json:
        where = {"epoch": saved.checkpoint.epoch, "steps": saved.checkpoint.steps}
        records = [
            result | {"episodes": played} | where | ({"settings": masked(given)} if given else {})
            for given, result in results
        ]
        print(json.dumps(records if len(grid) > 1 else records[0]))
    else:
        unit = "trial" if saved.env.trial_episodes else "episode"
        lines = as_table(results) if len(grid) > 1 else as_lines(result)
        for line in [f"{saved.checkpoint.path}, {counted(played, unit)}", *lines]:
            print(printable(line))
