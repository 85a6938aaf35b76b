"""Compiling kernels with Numba, once for each machine and version of their source."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, cast

import numba
import platformdirs
from numba.core.caching import FunctionCache, UserWideCacheLocator
from numba.core.ccallback import CFunc

from darkloom.kernels.caches import writable_cache

_F = TypeVar("_F", bound=Callable[..., Any])
_CONFIG_LOCK = threading.Lock()
_HELPER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def inlined(function: _F) -> _F:
    """A helper of kernels. It cannot be called from Python."""
    return cast(_F, numba.njit(forceinline=True, **_HELPER)(function))


def called(function: _F) -> _F:
    """A helper that does enough work to be worth a call, and so is compiled fewer times."""
    return cast(_F, numba.njit(**_HELPER)(function))


class Native:
    """A C function, compiled or fetched from the cache when it is first needed."""

    def __init__(self, function: Callable[..., None], *parameters: Any) -> None:
        self._function, self._signature = function, numba.types.void(*parameters)

    @cached_property
    def compiled(self) -> Any:
        signature = self._signature.args, self._signature.return_type
        compiled = _CachedFunction(self._function, signature, {}, {"error_model": "numpy"})
        compiled.enable_caching()
        compiled.compile()
        return compiled


class _CachedFunction(CFunc):
    def enable_caching(self) -> None:
        self._cache = _Caches(self.__wrapped__)


class _Caches:
    """The usual folder is read even if it cannot be written, as in a container's image."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._usual, folder = _cache_in(cache_folder(), function), writable_folder()
        self._writable = _cache_in(folder, function) if folder else None

    def load_overload(self, signature: Any, context: Any) -> Any:
        for each in filter(None, (self._usual, self._writable)):
            with suppress(OSError):
                if kernel := each.load_overload(signature, context):
                    return kernel
        if not self._writable:
            _say_not_kept()
        return None

    def save_overload(self, signature: Any, kernel: Any) -> None:
        try:
            if self._writable:
                self._writable.save_overload(signature, kernel)
        except OSError:
            _say_not_kept()


def _cache_in(folder: Path, function: Callable[..., None]) -> FunctionCache:
    # The setting is global, and the user's own Numba code should not land in our folder.
    with _CONFIG_LOCK:
        usual, CacheLocator.next_folder = numba.config.CACHE_LOCATOR_CLASSES, folder
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{CacheLocator.__name__}"
        try:
            return FunctionCache(function)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = usual


class CacheLocator(UserWideCacheLocator):  # type: ignore[misc]
    """Numba's own go by the source's path, and in a standalone app by which program started.

    With this one, an app that is moved, and the two programs of one app, share their kernels.
    """

    next_folder: ClassVar[Path]

    @classmethod
    def from_function(cls, function: Callable[..., None], source: str) -> Self:
        locator = cls(function, source)
        locator.folder = cls.next_folder
        return locator

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> str:
        return cache_folder().name


@cache
def cache_folder() -> Path:
    """Named after all our kernels' source, since Numba misses edits to a callee's file."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    assert sources, "A standalone app must hold this package as source files."
    digest = hashlib.sha256(b"".join([numba.__version__.encode(), *sources])).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("darkloom", False)
    return Path(root, "kernels", digest[:16])


@cache
def writable_folder() -> Path | None:
    return writable_cache(cache_folder(), f"kernels/{cache_folder().name}")


@cache
def _say_not_kept() -> None:
    logging.getLogger("darkloom").warning(
        "The engine's kernels cannot be kept in %s, so every command compiles them, which takes up "
        "to a minute. Name a folder that you may write to in NUMBA_CACHE_DIR.",
        cache_folder().parent,
    )
