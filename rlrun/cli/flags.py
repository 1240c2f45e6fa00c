"""What the flags of every verb have in common."""

import argparse
from typing import Any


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
