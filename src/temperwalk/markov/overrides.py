"""The one test of what a subclass has overridden. A shortcut is taken only where it would skip no such method."""


def overridden(owner: object, *names: str, since: type | str) -> list[str]:
    """Return those of the named methods that `owner` defines further down its bases than `since`.

    `owner` is an object or a class. `since` is a class, or the name of a method that stands in for the others,
    and then means the class that last defined that method. What is set on the instance is furthest down.
    """
    found: list[str] = []
    for base in owner.__mro__ if isinstance(owner, type) else (owner, *type(owner).__mro__):
        if base is since or since in (namespace := getattr(base, "__dict__", ())):
            break
        for name in names:
            if name in namespace:
                found.append(name)
    return [name for name in names if name in found] if found else found


def defined_beside(owner: object, name: str, other: str) -> bool:
    """Whether the class that last defined the method `name`, or else the object itself, defined `other` too."""
    return other in next(vars(base) for base in (owner, *type(owner).__mro__) if name in vars(base))
