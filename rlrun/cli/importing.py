"""`rlrun import`: a Stable-Baselines3 model as a run, or RL Zoo's settings as a recipe."""

import argparse
import logging

from rlrun.analysis.output import check_output
from rlrun.cli.parser import Parser, path
from rlrun.config import keys
from rlrun.config.compose import Composed, Loader
from rlrun.config.keys import ALL_GROUPS, Config
from rlrun.config.overrides import as_word, parse, quote_paths
from rlrun.config.settings import read_settings
from rlrun.errors import InputError
from rlrun.files import write_whole
from rlrun.migration import zoo
from rlrun.migration.settings import Translation
from rlrun.run.directory import RunDirectory
from rlrun.run.job import Job
from rlrun.run.messages import as_argument, program, showing_messages
from rlrun.secrets import as_config, remember

log = logging.getLogger(__name__)


def main(words: list[str]) -> None:
    parser = Parser("rlrun import", description="Bring in work from Stable-Baselines3.")
    add = parser.add_argument
    add("file", metavar="FILE", type=path, help="a model's .zip, or one of RL Zoo's .yml files")
    add("overrides", metavar="KEY=VALUE", nargs="*", help="env=, and for a model run_dir=")
    add("--vec-normalize", metavar="FILE", type=path, help="the model's saved VecNormalize")
    add("--trust", action="store_true", help="allow reading that file, which is a pickle")
    add("--out", metavar="FILE", type=path, help="the .yaml file to write settings to")
    add("--entry", metavar="ID", help="the default is the environment's own")
    remember(as_config(words))
    options = parser.options(words)
    overrides = quote_paths(options.overrides, sweep=False)
    given = {override.key_or_group: override.value() for override in parse(overrides)}
    with showing_messages():
        if options.file.suffix.lower() in (".yml", ".yaml"):
            _import_settings(options, overrides, given)
        else:
            _import_model(options, overrides, given, ["import", *words])


def _composed(translation: Translation, overrides: list[str], given: Config) -> Composed:
    """The user's own overrides win."""
    taken = {*given, *keys.rivals_of(given)}
    own = [as_word(key, value) for key, value in translation.keys.items() if key not in taken]
    return Loader().compose_job([f"algo={translation.algo}", "tuned=null", *own, *overrides])


def _list(notes: list[str]) -> None:
    if notes:
        log.info("Not carried over:%s", "".join(f"\n  {note}" for note in notes))


def _import_settings(options: argparse.Namespace, overrides: list[str], given: Config) -> None:
    file, out = options.file, options.out
    if out is None:
        raise InputError("Add --out FILE.yaml, to say where the recipe goes.")
    check_output(out, [".yaml"])
    if out.exists():
        raise InputError(f"{out} exists already. Choose another --out, or remove it.")
    algo = zoo.algorithm_of(file, given.get("algo"))
    about_env = [word for word in overrides if word.lstrip("+").startswith("env")]
    env_id = Loader().compose_job(about_env).config["env"]["id"]
    entry, translation = zoo.read_entry(file, algo, str(env_id), options.entry)
    composed = _composed(translation, overrides, given)
    config = Job.composed(composed, []).config
    read_settings(config)
    flat = keys.flatten(config)
    values = {
        key: flat[key]
        for key in flat
        if any(keys.is_under(key, own) for own in [*translation.keys, *given.keys() - ALL_GROUPS])
    }
    choices: Config = {group: composed.choices[group] for group in ALL_GROUPS if group in given}
    choices = {"algo": algo, "env": composed.choices["env"], "tuned": None} | choices
    title = f"{entry}, from RL Zoo's {file.name}."
    write_whole(out, zoo.as_recipe(title, choices, values, translation.notes, out))
    log.info("Wrote %s, from the entry for %s.", out, entry)
    _list(translation.notes)
    use = f"--config-name {as_argument(out)}"
    if zoo.is_experiment(out):
        use = f"--config-dir {as_argument(out.resolve().parents[1])} experiment={out.stem}"
    log.info("Train with: %s %s", program(), use)


def _import_model(
    options: argparse.Namespace, overrides: list[str], given: Config, command: list[str]
) -> None:
    from rlrun.migration.archive import Archive, read_statistics  # only now is torch worth it
    from rlrun.migration.model import Model
    from rlrun.run.launch import launch

    if options.out or options.entry:
        raise InputError("--out and --entry are for settings. A model becomes a run: use run_dir=.")
    if fixed := [key for key in ("algo", "policy", "baseline", "init_from") if key in given]:
        raise InputError(f"The model decides {fixed[0]}, so leave that out.")
    archive, in_zoo = Archive.read(options.file), options.file.with_suffix("") / "vecnormalize.pkl"
    saved = options.vec_normalize or (in_zoo if in_zoo.is_file() else None)
    needs = "acts wrongly without its statistics. Add --vec-normalize FILE --trust."
    if archive.was_normalised and not saved:
        raise InputError(f"{options.file} was trained under VecNormalize, and {needs}")
    model = Model(archive, saved and read_statistics(saved, trusted=options.trust))
    translation = model.translation()
    job = Job.composed(_composed(translation, overrides, given), command)
    if job.run_dir:
        RunDirectory(job.run_dir).check_vacant()
    run = launch(job, weights=model.fill)
    log.info("Imported %s%s into %s.", options.file, f" and {saved}" * bool(saved), run)
    _list(translation.notes)
    if archive.was_normalised is None and not saved:
        log.info("If it was trained under VecNormalize, which its file does not say, it %s", needs)
    log.info("Evaluate it with: %s eval %s", program(), as_argument(run))
