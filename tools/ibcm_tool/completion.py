# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Answers the shell's completion from the parser, so that no list is kept twice."""
import argparse
from typing import Iterable

from . import ports
from .filters import FILTERS

REQUEST = "--complete"


def values_of(action: argparse.Action) -> Iterable[str]:
    """None for a path, which the shell then completes."""
    if action.dest == "device":
        return {port.device.name for port in ports.all_ports()}
    return next((rule.names for rule in FILTERS if rule.option == action.dest), ())


def choices(parser: argparse.ArgumentParser, typed: list[str], word: str) -> Iterable[str]:
    actions = parser._actions
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for index, earlier in enumerate(typed):
                if earlier in action.choices:
                    return choices(action.choices[earlier], typed[index + 1:], word)
        elif typed and typed[-1] in action.option_strings and action.nargs != 0:
            return values_of(action)
    if word.startswith("-"):
        return (option for action in actions for option in action.option_strings)
    return (choice for action in actions for choice in action.choices or ())


def candidates(parser: argparse.ArgumentParser, words: list[str]) -> list[str]:
    """The last of the words is the one being typed."""
    *typed, word = words or [""]
    return sorted(name for name in choices(parser, typed, word) if name.startswith(word))
