"""Packages whose public names are imported on first use, so that a job pays only for the modules that it runs."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence


def lazy_names(
    package: str, homes: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Return the ``__getattr__`` and ``__dir__`` of `package`. `homes` lists the names that each submodule gives it.

    The submodules are attributes too. Type checkers need the same names imported under ``TYPE_CHECKING``.
    """
    home_of = {name: f"{package}.{module}" for module, names in homes.items() for name in names}

    def find(name: str) -> object:
        if name in home_of:
            value = getattr(importlib.import_module(home_of[name]), name)
            setattr(sys.modules[package], name, value)
            return value
        if name.isidentifier() and not name.startswith("_"):
            try:
                return importlib.import_module(f"{package}.{name}")
            except ModuleNotFoundError as error:
                if error.name != f"{package}.{name}":
                    raise
        raise AttributeError(f"module {package!r} has no attribute {name!r}", name=name, obj=sys.modules[package])

    def names() -> list[str]:
        import pkgutil

        module = sys.modules[package]
        submodules = {each.name for each in pkgutil.iter_modules(module.__path__) if not each.name.startswith("_")}
        return sorted({*vars(module), *home_of, *submodules})

    return find, names
