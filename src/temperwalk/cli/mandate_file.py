"""``--config``: a TOML file whose keys are the names of a command's long flags."""

import argparse
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from temperwalk.cli.problem import INPUT_FLAGS
from temperwalk.cli.reading import FILE_SUFFIXES
from temperwalk.cli.terminal import tell
from temperwalk.inputs import naming, parse_file
from temperwalk.validation.messages import listed, nearest, quoted

_COMMANDS = ("solve", "frontier")  # One file serves both.
_OBJECTIVE_FLAGS = {"lam": (), "risk_aversion": (), "min_variance": (), "max_sharpe": ("risk_free_rate",)}


@attrs.frozen
class Setting:
    """A key of the file, as it is spelt there, with its flag and its value."""

    key: str
    action: argparse.Action
    value: Any

    def words(self, folder: str) -> list[str]:
        """Return the same setting as it would be typed on the command line."""
        flag = self.action.option_strings[0]
        if self._is_switch:
            return [flag] if self.value else []
        if self.action.nargs == 0:
            raise ValueError(f"it takes true or false, not {quoted(self.value)}")
        return [f"{flag}={self._located(text, folder)}" for text in self._texts()]

    def is_named_in(self, message: str, folder: str) -> bool:
        """Whether an error speaks of this flag, of the keyword that it becomes, or of its file."""
        name = self.action.dest
        start = r"\b" if "_" in name else "^"  # Keywords such as "out" and "prices" are ordinary words too.
        paths = [self._located(text, folder) for text in self._texts() if self._is_path(text, folder)]
        named = re.search(rf"({self.action.option_strings[0]}|{start}{name})(?![\w-])", message)
        return bool(named) or any(path in message for path in paths)

    @property
    def _is_switch(self) -> bool:
        return isinstance(self.value, bool) and self.action.nargs in (0, "?")

    def _texts(self) -> list[str]:
        """Return a text for each time that the flag would be given. The forms that its help shows say what it takes."""
        form = str(self.action.metavar)
        is_repeated = isinstance(self.action, argparse._AppendAction)
        if isinstance(self.value, dict):
            if "=" not in form:
                raise ValueError("it takes no table")
            texts = list(_pairs(self.value, ":" if ":" in form else "."))
        elif isinstance(self.value, list):
            if not is_repeated and "," not in form:
                raise ValueError("it takes one value, not an array")
            if ";" in form and all(isinstance(row, list) for row in self.value):
                return [";".join(",".join(map(_text, row)) for row in self.value)]
            texts = list(map(_text, self.value))
        else:
            return [] if self._is_switch else [_text(self.value)]
        return texts if is_repeated else [",".join(texts)]

    def _is_path(self, text: str, folder: str) -> bool:
        forms = str(self.action.metavar).split("|")
        if len(forms) == 1 and forms[0].startswith("FILE"):
            return True
        takes_files = not {"FILE", "NAMES"}.isdisjoint(forms)
        return takes_files and (text.lower().endswith(FILE_SUFFIXES) or os.path.isfile(_joined(folder, text)))

    def _located(self, text: str, folder: str) -> str:
        return _joined(folder, text) if self._is_path(text, folder) else text


@attrs.frozen
class MandateFile:
    """The settings of a file that are in force: those that the command has, and that no typed flag overrides."""

    path: str
    settings: list[Setting]

    def fill(self, parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
        """Add the settings to the parsed `arguments`."""
        parser.exit_on_error = False
        for setting in self.settings:
            with naming(f"{self.path}: {setting.key}"):
                try:
                    parser.parse_args(setting.words(os.path.dirname(self.path)), arguments)
                except argparse.ArgumentError as error:
                    raise ValueError(error.message) from None

    def source_of(self, message: str) -> str:
        """Return a clause for the end of an error, which names the keys that it speaks of."""
        keys = [each.key for each in self.settings if each.is_named_in(message, os.path.dirname(self.path))]
        return f" ({self.path} sets {', '.join(keys)})" if keys else ""


def apply_mandate_file(
    arguments: argparse.Namespace,
    parser: argparse.ArgumentParser,
    words: Sequence[str],
    parser_of: Callable[[str], argparse.ArgumentParser],
) -> MandateFile:
    """Add the file's settings to the `arguments` that `parser` made of `words`. `parser_of` gives each command's."""
    path = arguments.config
    switched_off = [word.removeprefix("--no-") for word in words if word.startswith("--no-")]
    settings = _settings(path, switched_off, parser, parser_of)
    flags = {word.partition("=")[0] for word in words}
    typed = {action.dest for action in parser._actions if flags.intersection(action.option_strings)}
    with naming(path):
        overridden = _overridden(settings, parser, typed)
    mandate = MandateFile(path, [setting for name, setting in settings.items() if name not in overridden])
    mandate.fill(parser, arguments)
    return mandate


def _settings(
    path: str,
    switched_off: list[str],
    parser: argparse.ArgumentParser,
    parser_of: Callable[[str], argparse.ArgumentParser],
) -> dict[str, Setting]:
    """Return the settings that this command has, by the attribute of the arguments that each one sets."""
    table = _without(switched_off, parse_file(path, _parsed), path)
    actions = _actions(parser)
    settings: dict[str, Setting] = {}
    for key, value in table.items():
        if (action := actions.get(key.replace("_", "-"))) is not None:
            if action.dest in settings:
                raise ValueError(f"{path}: {settings[action.dest].key} and {key} are the same key; keep one")
            settings[action.dest] = Setting(key, action, value)
    if foreign := [key for key in table if key.replace("_", "-") not in actions]:
        _check_spelling(path, foreign, [key for name in _COMMANDS for key in _actions(parser_of(name))])
        tell(f"{path}: {parser.prog} doesn't use {listed(foreign)}")
    return settings


def _without(switched_off: list[str], table: dict[str, Any], path: str) -> dict[str, Any]:
    """Return the file's keys and values, less each one that a ``--no-KEY`` names."""
    spellings = {key: key.replace("_", "-") for key in table}
    for name in switched_off:
        if name not in spellings.values():
            raise ValueError(f"--no-{name} leaves out a key of {path}, which has no key {quoted(name)}")
    return {key: value for key, value in table.items() if spellings[key] not in switched_off}


def _overridden(settings: dict[str, Setting], parser: argparse.ArgumentParser, typed: set[str]) -> set[str]:
    """Return the flags that are `typed`, or that a typed one excludes. Raise if two other settings clash."""
    overridden = set(typed)
    choices: list[Mapping[str, Sequence[str]]] = [INPUT_FLAGS, _OBJECTIVE_FLAGS]
    choices += [{each.dest: () for each in group._group_actions} for group in parser._mutually_exclusive_groups]
    for alternatives in choices:
        overridden |= _displaced(alternatives, typed)
        rivals = [each.key for name, each in settings.items() if name in alternatives and each.value is not False]
        if len(rivals) > 1 and typed.isdisjoint(alternatives):
            raise ValueError(f"{rivals[0]} and {rivals[1]} exclude each other; keep one")
    if "mu" in settings and isinstance(settings["mu"].value, list) and typed & INPUT_FLAGS.keys() - {"sigma"}:
        overridden.add("mu")  # Numbers without names are in the order of the file's own sigma.
    return overridden


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        form = """lines are written as in k = 20, max-weight = "5%" or prices = 'data/prices.csv'"""
        raise ValueError(f"this isn't valid TOML: {error}; {form}") from None


def _actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """Return each flag by its key. An alias is no key, so that `frontier` never writes over the ``out`` of `solve`."""
    flags = (action for action in parser._actions if action.dest not in ("help", "config"))
    return {action.option_strings[0].removeprefix("--"): action for action in flags}


def _check_spelling(path: str, keys: list[str], known: list[str]) -> None:
    for key in keys:
        if (spelling := key.replace("_", "-")) not in known:
            raise ValueError(f"{path}: {quoted(key)} isn't a key; the nearest is {nearest(spelling, known)!r}")


def _displaced(alternatives: Mapping[str, Sequence[str]], typed: set[str]) -> set[str]:
    """If one of the `alternatives` is typed, return the others, and the flags that go only with them."""
    chosen = typed.intersection(alternatives)
    every = {flag for name, companions in alternatives.items() for flag in (name, *companions)}
    return every.difference(*(alternatives[name] for name in chosen)) if chosen else set()


def _text(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        raise ValueError(f"expected a number, a date or text, not {quoted(str(value).lower())}")
    return str(value)


def _pairs(table: dict[str, Any], separator: str) -> Iterator[str]:
    """TOML nests ``Sector.Tech`` and ``BRK.B`` alike, and the `separator` joins their parts again."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from (f"{name}{separator}{pair}" for pair in _pairs(value, separator))
        else:
            yield f"{name}={_text(value)}"


def _joined(folder: str, path: str) -> str:
    return os.path.join(folder, os.path.expanduser(path))
