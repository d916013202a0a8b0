"""Numba, for the loops in which each row depends on the one before."""

import re
import threading
import zlib
from collections.abc import Callable, Iterable
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
from numba.extending import register_jitable

Record: TypeAlias = Any
"""One element of a structured array, or an array of them. Compiled code reads and writes fields as attributes."""
Call: TypeAlias = Callable[[], Any]
"""Work that is bound to the arrays that it reads and writes, and can be run again when their contents change."""

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from offbeat\.([\w.]+) import", re.MULTILINE)
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "_nrt": False,  # counting references to arrays would double the time; so callers pass all the room that is needed
}


def compiled(function: Callable[..., Any]) -> Any:
    """For a function that only other compiled functions call."""
    return numba.njit(function, **_OPTIONS)


def allocating(function: Callable[..., Any]) -> Any:
    """As `compiled`, for a function that makes arrays of its own."""
    options: dict[str, Any] = _OPTIONS | {"_nrt": True}
    return numba.njit(function, **options)


def shared(function: Function) -> Function:
    """For a formula that compiled code applies to numbers, and Python to numbers or arrays."""
    return register_jitable(error_model="numpy", _nrt=False)(function)


class Kernel:
    """A function that Python calls, always with the same types, and with writable arrays of any strides.

    It is compiled on its first call, and cached on disk.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function, self._lock = function, threading.Lock()
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return self.bind(*arguments)()

    def bind(self, *arguments: Any) -> Call:
        with self._lock:
            self._dispatcher = self._dispatcher or _compile(self._function, arguments)
        return partial(self._dispatcher, *arguments)


kernel = Kernel


def in_turn(calls: Iterable[Call]) -> None:
    for call in calls:
        call()


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    # Numba's cache watches only the function's own file, so the name carries a checksum of all that it imports.
    files = sorted(_imported_from(Path(function.__code__.co_filename), set()))
    function.__qualname__ += f"_{zlib.crc32(b''.join(map(_source, files))):08x}"
    dispatcher = numba.njit(function, cache=True, **_OPTIONS)
    kinds = map(numba.typeof, arguments)
    dispatcher.compile(tuple(kind.copy(layout="A") if isinstance(kind, numba.types.Array) else kind for kind in kinds))
    dispatcher.disable_compile()
    return dispatcher


@cache
def _source(file: Path) -> bytes:
    return file.read_bytes()


def _imported_from(file: Path, found: set[Path]) -> set[Path]:
    """Add the file and Offbeat's files that it imports, directly or not. A package stands for all of its modules."""
    found.add(file)
    for name in _IMPORT.findall(_source(file).decode()):
        path = Path(__file__).parent.joinpath(*name.split("."))
        for other in {*(path.glob("*.py") if path.is_dir() else [path.with_suffix(".py")])} - found:
            _imported_from(other, found)
    return found
