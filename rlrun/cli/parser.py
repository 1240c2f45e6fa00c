"""What the flags of every verb have in common."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from rlrun.errors import InputError
from rlrun.files import typed_path


class _Once(argparse._StoreAction):
    _given = False

    def __call__(self, parser: argparse.ArgumentParser, *args: Any, **kwargs: Any) -> None:
        if self._given:
            parser.error(f"{self.option_strings[0]} takes one value, and is given twice")
        self._given = True
        super().__call__(parser, *args, **kwargs)


def refuse_repeats(parser: argparse.ArgumentParser) -> None:
    """Left alone, argparse lets a flag's second value replace its first."""
    for action in parser._actions:
        if type(action) is argparse._StoreAction and action.option_strings:
            action.__class__ = _Once


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nSee {self.prog} --help.")

    def options(self, words: list[str]) -> argparse.Namespace:
        refuse_repeats(self)
        return self.parse_intermixed_args(words)

    def add_code_flags(self) -> None:
        add = self.add_argument
        add("--trust", action="store_true", help="allow the code that the run names outside rlrun")
        add("--code", choices=["saved", "current"], help="the run's copy of your files, or yours")


def path(text: str) -> Path:
    try:
        return typed_path(text, "it")
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
