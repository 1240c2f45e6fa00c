"""`init_from=RUN` with no `env=`: the settings that the new run takes from the other."""

from dataclasses import dataclass

from rlrun.config import keys
from rlrun.config.keys import GROUPS, Config
from rlrun.config.overrides import as_word
from rlrun.config.trust import outside_code, refuse_code
from rlrun.files import typed_path
from rlrun.run.code import RunCode
from rlrun.run.directory import RunDirectory
from rlrun.run.history import code_record, made_by
from rlrun.run.job import Job

# With another algorithm, these go back to its defaults.
_OF_THE_ALGORITHM = (
    *("algo", "baseline", "sampler", "batch_size", "batch_episodes"),
    *("env.normalize_reward", "env.reward_scale"),
)


@dataclass(frozen=True)
class Inherited:
    run: RunDirectory
    epoch: int | None
    overrides: list[str]  # to go before the user's own
    names_code: bool

    @staticmethod
    def by(given: Config) -> "Inherited | None":
        """For a command's overrides. A group that they choose anew keeps nothing."""
        if not isinstance(given.get("init_from"), str) or {"env", "experiment"} & given.keys():
            return None
        run, epoch = RunDirectory.find(typed_path(given["init_from"], "init_from"))
        config, choices = made_by(run, epoch), run.record().get("choices", {})
        dropped = [group for group in GROUPS if given.get(group, own := choices.get(group)) != own]
        dropped += _OF_THE_ALGORITHM if "algo" in dropped else ()
        dropped += [key for key in given if key not in GROUPS] + [*keys.rivals_of(given)]
        kept = {
            key: value
            for key, value in keys.flatten(config).items()
            if key.partition(".")[0] in (*GROUPS, "batch_size", "batch_episodes")
            if not any(keys.is_under(key, name) for name in dropped)
        }
        code = outside_code(keys.nest(kept))
        if given.get("trust") is not True:
            refuse_code(run.path, code, "trust=true, or choose the environment with env=")
        chosen = {"env": "gym"} | {g: choices[g] for g in GROUPS if g in choices}
        words = [f"{g}={name}" for g, name in chosen.items() if g not in (*dropped, *given)]
        words += [f"++{as_word(key, value)}" for key, value in kept.items()]
        return Inherited(run, epoch, words, bool(code))

    def code(self, job: Job) -> RunCode:
        """The other run's copy, since the environment may have come from a notebook."""
        if not self.names_code:
            return job.open_code(None)
        return job.open_code_in(self.run.path, code_record(self.run, self.epoch))
