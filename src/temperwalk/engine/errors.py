"""What the engine raises and warns."""


class CompileError(TypeError):
    """Some code can't be compiled. The message names the method and the line."""


class FallbackWarning(UserWarning):
    """Under ``engine="auto"``, some code can't be compiled and runs in Python."""


class MismatchError(Exception):
    """A value doesn't have the layout that was planned for it."""


class NeedsFloatError(MismatchError):
    """An attribute that was planned as an integer also has to hold floats."""

    def __init__(self, name: str = "") -> None:
        self.name = name
