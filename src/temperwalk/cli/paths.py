"""Keeps a command from writing over its own input."""

import argparse
import os
from collections.abc import Sequence

_INPUTS = ("prices", "returns", "orlib", "input", "mu", "sigma", "groups", "include", "exclude", "holdings", "dropped")


def refuse_overwriting(arguments: argparse.Namespace, outputs: Sequence[str], replaceable: str = "") -> None:
    """Raise if an output flag names the file of an input flag, other than `replaceable`, or of another output."""
    taken: dict[object, str] = {}
    for name in (*_INPUTS, *outputs):
        given, flag = getattr(arguments, name, None) or [], "--" + name.replace("_", "-")
        for path in [given] if isinstance(given, str) else given:
            real = os.path.realpath(os.path.expanduser(path))
            if os.path.isfile(real):
                identity: object = os.stat(real).st_dev, os.stat(real).st_ino
            elif name in outputs and not os.path.exists(real):
                identity = real
            else:  # a typed value, or a device
                continue
            if name in outputs and identity in taken:
                raise ValueError(f"{flag} would overwrite the {taken[identity]} file, {path}")
            if name != replaceable:
                taken[identity] = flag
