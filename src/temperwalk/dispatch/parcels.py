"""What jobs share, as the sender holds it and as a worker keeps it."""

import collections
import contextlib
import functools
import hashlib
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from temperwalk.dispatch.copies import private_copy
from temperwalk.dispatch.pickling import Common, Payload

_MOST_BYTES, _MOST_PARCELS = 1 << 28, 1024


class _SameProcess:
    """Stands in for `Common` where nothing has to be serialised."""

    dumps = loads = staticmethod(lambda obj: obj)


def _common(objects: dict[int, Any], lends: bool) -> Common:
    # Code is always named, since cloudpickle rewrites a class in place each time that it arrives by value.
    code = type, types.FunctionType
    return Common(objects if lends else {number: each for number, each in objects.items() if isinstance(each, code)})


@attrs.define(eq=False)
class Stock:
    """The copies of one parcel's content in this process. Each serves one thread at a time."""

    make: Callable[[], tuple[Any, Any]]
    size: int = 0
    _idle: list[tuple[Any, Any]] = attrs.field(factory=list)

    @classmethod
    def of(cls, payload: Payload) -> "Stock":
        def make() -> tuple[Any, Common]:
            (content, lends), objects = payload.unpack()
            return content, _common(objects, lends)

        return cls(make, payload.size)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[tuple[Any, Any]]:
        """Lend the content, and what encodes messages about it. A copy that an error may have spoilt is dropped."""
        try:
            held = self._idle.pop()
        except IndexError:
            held = self.make()
        yield held
        self._idle.append(held)


@attrs.define(eq=False)
class Parcel:
    """A function and the first argument that many of its calls share.

    Parameters
    ----------
    function, shared
    lends : bool
        Whether a part of `shared` in an argument or a result stands for the receiver's own, instead of being copied.
    in_process : bool
        Whether the workers are threads of this process, so that nothing is serialised.
    """

    function: Callable[[Any, Any], Any]
    shared: Any
    lends: bool = False
    in_process: bool = False
    asked_by: set[Any] = attrs.field(factory=set, init=False)
    digest: str = attrs.field(default="", init=False)
    goods: Payload | Stock = attrs.field(init=False)
    common: Any = attrs.field(default=_SameProcess, init=False)

    def __attrs_post_init__(self) -> None:
        if self.in_process:
            self.digest = str(id(self))
            self.goods = Stock(functools.partial(_copied, self.function, self.shared))
            return
        payload, objects = Payload.pack(((self.function, self.shared), self.lends))
        hashed = hashlib.sha256(payload.data)
        for buffer in payload.buffers:
            hashed.update(buffer)
        self.digest, self.goods, self.common = hashed.hexdigest(), payload, _common(objects, self.lends)


def _copied(function: Any, shared: Any) -> tuple[Any, Any]:
    return (function, private_copy(shared)), _SameProcess


class Store:
    """The parcels that a worker has used most recently, by digest. The latest stays, however large."""

    def __init__(self) -> None:
        self._stocks: collections.OrderedDict[str, Stock] = collections.OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def find(self, digest: str, goods: Payload | Stock | None) -> Stock | None:
        """Return a parcel's stock, and keep `goods` if it is new."""
        if isinstance(goods, Stock):
            return goods
        with self._lock:
            if digest not in self._stocks:
                if goods is None:
                    return None
                self._stocks[digest] = Stock.of(goods)
                self._bytes += goods.size
            self._stocks.move_to_end(digest)
            while len(self._stocks) > 1 and (self._bytes > _MOST_BYTES or len(self._stocks) > _MOST_PARCELS):
                self._bytes -= self._stocks.popitem(last=False)[1].size
            return self._stocks[digest]
