"""Hydra's flags that only print, such as `--cfg job`."""

import argparse
import io
from contextlib import redirect_stdout, suppress

import yaml
from hydra.errors import HydraException
from omegaconf import OmegaConf

from rlrun.config.compose import Loader, config_errors, secrets_as_references
from rlrun.config.hydra_internals import get_args_parser
from rlrun.errors import InputError
from rlrun.secrets import masked, redacted, remember


def print_if_asked(
    loader: Loader, flags: argparse.Namespace, name: str, overrides: list[str]
) -> bool:
    with config_errors():
        if flags.hydra_help:
            flags.overrides = []  # this help is composed from Hydra's config alone
            loader.hydra.hydra_help(name, get_args_parser(), flags)
        elif flags.cfg or flags.info:
            _show(loader, flags, name, overrides)
        elif flags.shell_completion:
            if not overrides:
                raise InputError('For completion, run: eval "$(rlrun -sc install=bash)"')
            loader.hydra.shell_completion(name, overrides)
        else:
            return False
    return True


def _show(loader: Loader, flags: argparse.Namespace, name: str, overrides: list[str]) -> None:
    """What Hydra would print, without the secrets."""
    config = OmegaConf.create()
    with suppress(InputError, HydraException):  # Hydra can still list its plugins, or will say why
        config = loader.compose(name, overrides, sweep=False)
    remember(OmegaConf.to_container(config))
    with secrets_as_references(config), redirect_stdout(io.StringIO()) as printed:
        if flags.cfg:
            loader.hydra.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
        else:
            loader.hydra.show_info(flags.info, name, overrides)
    text = printed.getvalue()
    if flags.cfg:
        content = yaml.safe_load(text)
        if (hidden := masked({flags.package: content})[flags.package]) != content:
            text = yaml.safe_dump(hidden, sort_keys=False, allow_unicode=True)
    print(redacted(text), end="")
