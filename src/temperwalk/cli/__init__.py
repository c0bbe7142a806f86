"""The ``temperwalk`` command. Each of its `COMMANDS` adds a parser, whose default ``run`` carries it out."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from temperwalk.cli import budget, frontier, solve, studies
from temperwalk.cli.terminal import BAD_INPUT, INTERRUPTED, notices_on_stderr, tell
from temperwalk.engine import CompileError
from temperwalk.extras import MissingExtraError
from temperwalk.inputs.options import OptionError
from temperwalk.launch import imports_are_done

COMMANDS = (solve.add_parser, frontier.add_parser, studies.add_compare, studies.add_validate, budget.add_parser)


class _StoreOnce(argparse.Action):
    """Refuses a second value for a flag that takes one, where argparse would let the last win."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        given = vars(namespace).setdefault("_given", {})
        if self.dest in given and given[self.dest] != values:
            raise argparse.ArgumentError(self, "given more than once, but it takes one value")
        given[self.dest] = values
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        tell(f"error: {message} (see {self.prog} --help)")
        raise SystemExit(BAD_INPUT)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = _Parser(prog="temperwalk", description="Choose exactly K of n assets by parallel tempering.")
    parser.add_argument("--version", action="version", version=f"temperwalk {version('temperwalk')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for add in COMMANDS:
        add(commands)
    arguments = parser.parse_args(_attach_negative_values(sys.argv[1:] if argv is None else argv))
    try:
        imports_are_done()
        with notices_on_stderr():
            status = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        tell("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python flushes again on exit, so give that somewhere to go.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        tell(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        tell("error: there isn't enough memory for this problem")
    except OptionError as error:
        tell(f"error: {error.with_flags()}")
    except (ValueError, MissingExtraError, CompileError) as error:
        tell(f"error: {error}")
    return BAD_INPUT


def _attach_negative_values(words: Sequence[str]) -> list[str]:
    """Turn ``--mu -0.1,0.2`` into ``--mu=-0.1,0.2``, because argparse would take the value for a flag."""
    attached: list[str] = []
    for word in words:
        if attached and re.fullmatch(r"--[a-z-]+", attached[-1]) and re.match(r"-([\d.]|inf|nan)", word):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached
