"""Errors that an option would settle, worded for Python and for the command line."""

from collections.abc import Iterable


class OptionError(ValueError):
    """The input can be read in more than one way.

    Parameters
    ----------
    cause : str
    keyword : str
        The option that settles it. Its flag has dashes for the underscores.
    *values
        The values to suggest.
    """

    def __init__(self, cause: str, keyword: str, *values: object) -> None:
        super().__init__(cause, keyword, *values)

    def __str__(self) -> str:
        cause, keyword, *values = self.args
        return f"{cause}; pass {' or '.join(f'{keyword}={value!r}' for value in values) or keyword}"

    def with_flags(self) -> str:
        cause, keyword, *values = self.args
        flag = "--" + keyword.replace("_", "-")
        words = [value if str(value).replace("-", "").isalnum() else repr(value) for value in values]
        return f"{cause}; pass {' or '.join(f'{flag} {word}' for word in words) or flag}"


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is neither None nor one of the choices."""
    if value is not None and not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
